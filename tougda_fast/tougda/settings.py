"""The settings that only TO-UGDA reads. The defaults are those of the `paper` recipe."""

from dataclasses import dataclass

from tougda_fast.settings import SettingsGroup, setting
from tougda_fast.training.settings import Settings


@dataclass(frozen=True)
class AutoSettings(SettingsGroup):
    """TO-UGDA: what the auto recipe adds."""

    subtree_depth: int = setting(3, "Most Weisfeiler-Lehman iterations for node labels.", 0, 8)
    anneal: bool = setting(False, "Lower the learning rates to zero over the last epochs.")
    edge_contrast: float = setting(
        0.0, "Weight of the loss that teaches the gates to tell edges from random node pairs."
    )
    confidence: float = setting(
        0.0,
        "Scale the mean confidence to the source accuracy, or to this if less; 0 for never.",
        0,
        1,
    )


@dataclass(frozen=True)
class AlignmentSettings(SettingsGroup):
    """TO-UGDA: the information bottleneck and alignment (stage 2)."""

    beta: float = setting(0.01, "Weight of the bottleneck's structure term.")
    feature_beta: float = setting(0.01, "Weight of the bottleneck's feature term.")
    critic_weight: float = setting(0.02, "Weight of the critic's bound.")
    match_shares: bool = setting(
        False, "Reweight the source to the target's class proportions for the critic."
    )
    centroid_weight: float = setting(0.0, "Weight of the gap between each class's two centroids.")


@dataclass(frozen=True)
class StudentSettings(SettingsGroup):
    """TO-UGDA: the student and its pseudo-labels (stage 3)."""

    student_lr: float = setting(0.001, "The student's learning rate, for Adam.")
    student_start: float = setting(
        0.25, "Fraction of the epochs that the teacher trains alone.", 0, 0.99
    )
    distil: bool = setting(
        False, "Start the student as the teacher's copy, and teach it soft labels without noise."
    )
    cluster_epochs: int = setting(10, "Epochs in which the student learns the clusters.")
    feedback_weight: float = setting(1.0, "Weight of the student's feedback in the teacher's loss.")
    self_training: float = setting(0.0, "Weight of the teacher's loss on its own pseudo-labels.")
    label_momentum: float = setting(
        0.0, "Momentum of the average behind the pseudo-labels.", 0, 0.999
    )
    label_temperature: float = setting(1.0, "Temperature at which pseudo-labels are sampled.", 0.01)
    label_anchor: float = setting(
        0.0, "Rate of correcting pseudo-labels for classes that are over-predicted on the source."
    )
    label_balance: float = setting(0.0, "As balance, for pseudo-labels.", 0, 1)


# A dataclass takes the fields of its last base first.
@dataclass(frozen=True)
class TougdaSettings(AutoSettings, StudentSettings, AlignmentSettings, Settings):
    """Every setting: the shared ones and TO-UGDA's own.

    Every fit holds one of these, so a method accepts the settings that it has no use for.
    """

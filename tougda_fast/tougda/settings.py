"""The settings that only TO-UGDA reads. The defaults are those of the `paper` recipe."""

from dataclasses import dataclass

from tougda_fast.settings import SettingsGroup, setting
from tougda_fast.training.settings import Settings


@dataclass(frozen=True)
class AutoSettings(SettingsGroup):
    """TO-UGDA: what the auto recipe adds."""

    subtree_depth: int = setting(3, "Most Weisfeiler-Lehman iterations for node labels.", 0, 8)
    self_training: float = setting(1.0, "Weight of the network member's loss on pseudo-labels.")
    network_weight: float = setting(1.0, "Most weight of the network member in the vote.", 0, 1)
    distil_epochs: int = setting(80, "Epochs in which the student learns the committee's vote.", 1)


@dataclass(frozen=True)
class AlignmentSettings(SettingsGroup):
    """TO-UGDA: the information bottleneck and alignment (stage 2)."""

    beta: float = setting(0.01, "Weight of the bottleneck's structure term.")
    feature_beta: float = setting(0.01, "Weight of the bottleneck's feature term.")
    critic_weight: float = setting(0.02, "Weight of the critic's bound.")
    centroid_weight: float = setting(0.0, "Weight of the gap between each class's two centroids.")


@dataclass(frozen=True)
class StudentSettings(SettingsGroup):
    """TO-UGDA: the student and its pseudo-labels (stage 3)."""

    student_lr: float = setting(0.001, "The student's learning rate, for Adam.")
    student_start: float = setting(
        0.25, "Fraction of the epochs that the teacher trains alone.", 0, 0.99
    )
    cluster_epochs: int = setting(10, "Epochs in which the student learns the clusters.")
    feedback_weight: float = setting(1.0, "Weight of the student's feedback in the teacher's loss.")
    label_balance: float = setting(0.0, "As balance, for pseudo-labels.", 0, 1)


# A dataclass takes the fields of its last base first.
@dataclass(frozen=True)
class TougdaSettings(AutoSettings, StudentSettings, AlignmentSettings, Settings):
    """Every setting: the shared ones and TO-UGDA's own.

    Every fit holds one of these, so a method accepts the settings that it has no use for.
    """

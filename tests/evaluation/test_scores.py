import numpy as np
import pytest

from tougda_fast import Domain
from tougda_fast.evaluation.scores import mean_over, readable, score, shared_graphs
from tougda_fast.targets import Classification

EDGE = np.array([[0], [1]])
CLASSES = Classification(np.array(["0", "1"]))
PROBABILITIES = np.array([[0.9, 0.1], [0.4, 0.6], [0.3, 0.7], [0.45, 0.55], [0.5, 0.5]])
TARGET = Domain(EDGE, y=[0, 0, 1, 1, -1])


def test_scores_match_a_case_worked_by_hand():
    expected = {"accuracy": 3 / 4, "macro_f1": (2 / 3 + 4 / 5) / 2, "roc_auc": 3 / 4}
    expected["average_precision"] = (1 + 2 / 3) / 2
    assert score(TARGET, PROBABILITIES, CLASSES) == pytest.approx(expected)


@pytest.mark.parametrize(("shared", "expected"), [([1, 0, 1, 0, 0], 0.5), ([1, 1, 1, 1, 0], None)])
def test_shared_samples_are_left_out_of_one_accuracy(shared, expected):
    scores = score(TARGET, PROBABILITIES, CLASSES, np.array(shared, bool))
    assert (scores["accuracy"], scores["accuracy_without_overlap"]) == (0.75, expected)


@pytest.mark.parametrize(("rare", "common"), [("fraud", "ok"), ("yes", "no")])
def test_average_precision_is_for_the_rarer_class_whatever_its_name(rare, common):
    classes, risk = np.array(sorted([rare, common])), np.array([0.9, 0.8, 0.3, 0.2, 0.1])
    probabilities = np.where(classes == rare, risk[:, None], 1 - risk[:, None])
    target = Domain(EDGE, y=[common, rare, common, common, common])
    assert score(target, probabilities, Classification(classes))["average_precision"] == 0.5


def test_a_figure_that_an_older_run_lacks_has_no_mean():
    runs = [{"seed": 0, "accuracy": 1.0, "average_precision": 1.0}, {"seed": 1, "accuracy": 0.5}]
    assert mean_over(runs) == {"accuracy": 0.75}


def test_roc_auc_needs_both_classes():
    assert "roc_auc" not in score(Domain(EDGE, y=[1] * 5), PROBABILITIES, CLASSES)


def test_graphs_with_other_edge_columns_are_not_shared():
    plain, other = (Domain(EDGE, ptr=[0, 2], edge_attr=np.ones((1, n))) for n in (1, 2))
    assert shared_graphs(plain, plain).all() and not shared_graphs(plain, other).any()


def test_a_result_reads_as_percentages_with_their_spread():
    runs = [{"seed": k, "accuracy": v, "macro_f1": None} for k, v in enumerate((0.5, 0.6, 0.7))]
    result = mean_over(runs) | {"fit_seconds": 2.04, "runs": runs}
    assert readable(result) == {"accuracy": "60.0 +/- 10.0 %", "fit_seconds": "2.0", "runs": "3"}


@pytest.mark.parametrize(
    ("classes", "labels"),
    [([False, True], [0, 1]), ([0, 1], ["FALSE", "true"]), (["cat", "dog"], ["Cat", "DOG "])],
)
def test_labels_are_matched_in_any_type_or_letter_case(classes, labels):
    assert (
        score(Domain(EDGE, y=labels), np.eye(2), Classification(np.array(classes)))["accuracy"] == 1
    )


def test_classes_that_differ_in_case_alone_stay_apart():
    assert (
        score(Domain(EDGE, y=["a", "A"]), np.eye(2), Classification(np.array(["A", "a"])))[
            "accuracy"
        ]
        == 0
    )

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from sklearn.metrics import log_loss

from tougda_fast import TOUGDA
from tougda_fast.data.generated import generated_network, generated_pair
from tougda_fast.objectives import MetaFeedback, PseudoLabels
from tougda_fast.targets import Classification
from tougda_fast.training.task import Task


def test_source_labels_reach_the_student_only_without_a_gradient(monkeypatch):
    """Of the source losses in a step of stage 3, one is differentiable: the teacher's."""
    source_loss, differentiable, epochs = Task.source_loss, [], []

    def spy(task, logits, pair):
        differentiable.append(logits.requires_grad)
        return source_loss(task, logits, pair)

    def observe(epoch):
        epochs.append((epoch.phase.name, differentiable.copy()))
        differentiable.clear()

    monkeypatch.setattr(Task, "source_loss", spy)
    TOUGDA("paper", epochs=4, pretrain_epochs=1, cluster_epochs=1).fit(
        *generated_pair(100), observer=observe
    )
    assert dict(epochs) == {
        "pre-training": [],
        "adaptation": [True],
        "clustering": [],
        "meta pseudo-labels": [True, False],
    }


BRIEF = {"pretrain": False, "align": False, "width": 16, "optimizer": "adam", "lr": 0.02}


def test_the_student_learns_the_target_from_its_teacher_alone():
    source, target = (generated_network(200, signal=0.6, seed=seed) for seed in (0, 1))
    model, scores = TOUGDA("paper", epochs=60, cluster_epochs=1, student_lr=0.02, **BRIEF), {}

    def observe(epoch):
        if epoch.in_phase == epoch.phase.epochs:
            scores[epoch.phase.name] = model.score(target)

    model.fit(source, target, observer=observe)
    assert scores["clustering"] < 0.7 < scores["adaptation"] - 0.03 < scores["meta pseudo-labels"]


def test_feedback_compares_the_students_source_loss_before_and_after_its_step(monkeypatch):
    (source, target), compared, measured = generated_pair(100), [], []
    forward, model = MetaFeedback.forward, TOUGDA("paper", epochs=8, balance=0.0, **BRIEF)

    def spy(feedback, before, after):
        compared.append((float(before), float(after)))
        return forward(feedback, before, after)

    def observe(epoch):
        measured.append(log_loss(source.y, model.predict_proba(source, domain="source")))

    monkeypatch.setattr(MetaFeedback, "forward", spy)
    model.fit(source, target, observer=observe)
    assert len(compared) == 6
    np.testing.assert_allclose(compared, list(pairwise(measured[-7:])), rtol=1e-5)


def test_good_feedback_makes_the_teacher_surer_of_its_labels_and_bad_less_sure(monkeypatch):
    def teachers_confidence(feedback):
        monkeypatch.setattr(MetaFeedback, "forward", lambda *_: torch.tensor(feedback))
        model, epochs = TOUGDA("paper", epochs=20, **BRIEF), []
        target = model.fit(*pair, observer=epochs.append).model_.pack(pair[1])
        teacher = replace(model.model_, network=epochs[0].phase.network)
        return teacher.probabilities(target).max(axis=1).mean()

    # Labels drawn in the teacher's own proportions would pull it nowhere on average.
    greedy = partial(PseudoLabels, temperature=0.01)
    monkeypatch.setattr(Classification, "pseudo_labels", lambda t, n, *_: greedy(n, t.outputs))
    pair = generated_pair(100)
    bad, none, good = map(teachers_confidence, (-1.0, 0.0, 1.0))
    assert bad + 0.05 < none < good - 0.05

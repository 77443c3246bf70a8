"""A member of the committee, and the vote of several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from tougda_fast.preprocessing.likelihood import fit_log_linear

_FLOOR = 1e-4  # added to a probability under a logarithm, so that no one sample decides
# Members differ little in skill: one with 97% of the best one's gets half of its weight.
_SKILL_POWER = 20
_AGREEMENT_POWER = 4
_CLEAR_CLASSES = 2 / 3  # the fraction of the labels' entropy explained at which `separation` is 1


class Member(NamedTuple):
    """One model's class probabilities.

    Attributes:
        name: what the report calls it.
        source: `[known samples, classes]`, each from a fit that did not see that sample's label.
        target: `[target samples, classes]`.
    """

    name: str
    source: Tensor
    target: Tensor


@dataclass(frozen=True)
class Known:
    """The labelled source samples on which members are fitted, calibrated and judged.

    Attributes:
        rows: `[known samples]`, their places in the source.
        labels: `[known samples]`, class numbers.
        priors: `[classes]`, the source's class proportions.
    """

    rows: Tensor
    labels: Tensor
    priors: Tensor

    @classmethod
    def of(cls, labels: Tensor, most: int) -> "Known":
        """All of the source's labels, in which -1 is none, or `most` of them drawn at random."""
        rows = (labels >= 0).nonzero()[:, 0]
        sizes = labels[rows].bincount()
        rows = rows[torch.randperm(len(rows))[:most]].sort().values
        return cls(rows, labels[rows], sizes / sizes.sum())

    def part(self, places: Tensor) -> "Known":
        """Some of these samples."""
        return Known(self.rows[places], self.labels[places], self.priors)

    @cached_property
    def one_hot(self) -> Tensor:
        """`[known samples, classes]`."""
        return one_hot(self.labels, len(self.priors)).float()

    def calibrated(self, name: str, source: Tensor, target: Tensor) -> Member:
        """A member, from out-of-fold scores on these samples and scores on the target.

        One slope and a bias for each class turn scores into probabilities. Scores that say nothing
        about the source get a slope of 0, and so give the class priors.
        """
        terms = [(s - s.mean(1, keepdim=True)).T.contiguous()[None] for s in (source, target)]
        model = fit_log_linear(terms[0], self.one_hot.T.contiguous(), self.priors)
        if model.weights[0] < 0:
            model = model._replace(weights=0 * model.weights, bias=self.priors.log())
        return Member(name, *(model.logits(t).softmax(0).T.contiguous() for t in terms))

    def recalibrated(self, member: Member) -> Member:
        """The member, as far from the class priors as its results on the source bear out."""
        ratios = (((p + _FLOOR * self.priors) / self.priors).log() for p in member[1:])
        return self.calibrated(member.name, *ratios)

    def skill(self, member: Member) -> float:
        """The log-likelihood that it gains over the class priors, for a source sample."""
        given = member.source.gather(1, self.labels[:, None])[:, 0]
        return float(((given + _FLOOR) / (self.priors[self.labels] + _FLOOR)).log().mean())

    def separation(self, member: Member) -> float:
        """From 0 to 1: how well the member tells the source's classes apart.

        Self-training moves boundaries into the gaps between clusters. Where even the source's
        classes overlap, those gaps are not between classes, so it counts only this far.
        """
        entropy = float(torch.special.entr(self.priors).sum())
        return min(max(self.skill(member) / entropy / _CLEAR_CLASSES, 0.0), 1.0)


def weigh(members: Sequence[Member], known: Known, by_agreement: bool) -> Tensor:
    """`[members]`, adding up to 1: by skill on the source, and by agreement on the target.

    The source cannot show that a member leans on something which does not transfer. The other
    members can: its answers on the target then correlate less with their joint vote (EnsV).
    """
    skills = torch.tensor([known.skill(member) for member in members]).clamp(min=1e-6)
    weights = normalize((skills / skills.max()) ** _SKILL_POWER, p=1, dim=0)
    if not by_agreement:
        return weights

    joint = vote(members, weights).target
    mean = joint.mean(0)

    def pattern(probabilities: Tensor) -> Tensor:
        return normalize((probabilities - mean).flatten(), dim=0)

    usual = pattern(joint)
    agreement = torch.stack([pattern(member.target) @ usual for member in members])
    return normalize(weights * agreement.clamp(min=0.05) ** _AGREEMENT_POWER, p=1, dim=0)


def vote(members: Sequence[Member], weights: Tensor) -> Member:
    """The weighted mean of the members' probabilities."""
    source, target = torch.zeros_like(members[0].source), torch.zeros_like(members[0].target)
    for member, weight in zip(members, weights.tolist(), strict=True):
        source.add_(member.source, alpha=weight)
        target.add_(member.target, alpha=weight)
    return Member("committee", source, target)


class Committee(NamedTuple):
    """The members that need no training loop, as one.

    Attributes:
        known: the source samples that `joint.source` is for.
        joint: their vote.
        weights: each one's part in it, by name.
    """

    known: Known
    joint: Member
    weights: dict[str, float]

    @classmethod
    def of(cls, members: Sequence[Member], known: Known, by_agreement: bool) -> "Committee":
        """Weigh the members, and take their vote."""
        weights = weigh(members, known, by_agreement)
        names = (member.name for member in members)
        return cls(known, vote(members, weights), dict(zip(names, weights.tolist(), strict=True)))

    @property
    def separation(self) -> float:
        """`Known.separation`, of the vote."""
        return self.known.separation(self.joint)

    def revised(self, self_trained: "Committee") -> "Committee":
        """With the vote of members that learned from this one, as far as self-training counts."""
        share = self.separation
        weights = {name: (1 - share) * weight for name, weight in self.weights.items()}
        for name, weight in self_trained.weights.items():
            weights[name] = weights.get(name, 0.0) + share * weight
        joint = vote([self.joint, self_trained.joint], torch.tensor([1 - share, share]))
        return Committee(self.known, joint, weights)

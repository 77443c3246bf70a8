"""A run: all that the user chose for one fit, and what tells it from any other."""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple

import torch

from tougda_fast.data import Domain
from tougda_fast.data.digest import domain_digest
from tougda_fast.loaders.levels import NODES, Level, level_of
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.settings import Changes, deciding, non_defaults
from tougda_fast.training.isolation import own_generators
from tougda_fast.training.method import Method
from tougda_fast.training.recipe import Recipe
from tougda_fast.training.settings import Settings
from tougda_fast.training.user_encoder import EncoderSource, fingerprint, new_module


class Identity(NamedTuple):
    """The digests of a run, which a checkpoint records.

    Attributes:
        request: of each thing that the user gave: the data as read, the arguments, and any encoder.
        course: of all that decides each step: prepared features, settings and versions.
        unchanged_since_format_1: whether this request surely had the same course when checkpoints
            recorded only that.
    """

    request: dict[str, str]
    course: str
    unchanged_since_format_1: bool


@dataclass(frozen=True)
class Run:
    """The estimator's arguments, checked. `changes` are the settings that the user gave."""

    method: Method
    recipe: Recipe
    changes: Changes
    seed: int
    device: torch.device
    backend: str
    encoder: EncoderSource | None
    cuda_graph: bool

    @property
    def versions(self) -> tuple[int, int]:
        """Of the method and of the recipe."""
        return self.method.version, self.recipe.version

    def fixed_settings(self, level: Level) -> Changes:
        """What the recipe may not choose: the method's settings, the encoder's, then the user's."""
        fixed = self.recipe.defaults.checked(self.method.settings or {})
        if isinstance(self.encoder, torch.nn.Module):
            fixed["features"] = "given"  # it was built for their width
        elif self.encoder is not None and level != NODES:
            fixed["features"] = "scaled"  # Weisfeiler-Lehman labels are too many to make dense
        return fixed | self.changes

    def identity(
        self, source: Domain, target: Domain, pair: Preparation, settings: Settings
    ) -> Identity:
        """From the domains as read and as prepared. A checkpoint itself records the batching."""
        start = self.method.name, self.seed, self.device.type
        arguments = [*start, self.recipe.name, deciding(self.changes), self.encoder is None]
        request = {
            "arguments": _digest(arguments),
            "source": domain_digest(source),
            "target": domain_digest(target),
        }
        course: list[object] = [
            deciding(non_defaults(settings)),
            pair.source.digest(),
            pair.target.digest(),
        ]
        if self.encoder is not None:
            width = pair.source.x.shape[1]
            with own_generators(self.seed, self.device):
                course.append(fingerprint(new_module(self.encoder, width)))
            # A later recipe may give it another width, and then the two cannot be compared.
            request[f"encoder of {width} features"] = _digest([course[-1]])
        if level_of(source) == NODES and self.changes.get("batch_size") == Settings.batch_size:
            course.append("sampled")  # the default value, but to give it asks for sampling
        if self.versions != (1, 1):
            course.append(self.versions)

        # Since format 1, tables are read in other ways, baselines standardise their features, and
        # users' code is described in other terms.
        has_table = any(d.x.names is not None or d.graph_attr.num_columns for d in (source, target))
        is_first_tougda = self.method.name == "tougda" and self.versions == (1, 1)
        return Identity(
            request,
            _digest([*start, *course], pair.labels.numpy().tobytes()),
            is_first_tougda and self.encoder is None and not has_table,
        )


def _digest(parts: list[object], more: bytes = b"") -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode() + more).hexdigest()

"""From a user's domain to what a model reads: fitted once, then frozen."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from tougda_fast.data import Domain, FeatureCoder
from tougda_fast.data.blocks import in_row_order
from tougda_fast.data.column_names import check_column_names
from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import Prepared
from tougda_fast.loaders.levels import Level, level_of
from tougda_fast.preprocessing.preparation import Chain
from tougda_fast.preprocessing.transforms import Transform, dense

DomainName = Literal["source", "target"]
DOMAINS: tuple[DomainName, ...] = ("source", "target")


@dataclass(frozen=True)
class Preprocessor:
    """The coding of node and edge columns, then transforms with one domain's statistics.

    The caller says whose statistics apply. Nothing is guessed from the data, so the answer for a
    sample never depends on what else is in its file.

    Attributes:
        nodes: the coding of the nodes' columns.
        edges: that of the edges' columns, or None if the model reads none.
        level: whether nodes or graphs are the samples.
        transforms: for each domain, its transforms in order. Domains may share one.
    """

    nodes: FeatureCoder
    edges: FeatureCoder | None
    level: Level
    transforms: Mapping[DomainName, tuple[Transform, ...]] = field(
        default_factory=lambda: dict.fromkeys(DOMAINS, ())
    )

    @classmethod
    def coding(cls, source: Domain, target: Domain, edge_features: bool) -> "Preprocessor":
        """A preprocessor that only codes the columns of these two, and of their edges if asked."""
        check_column_names([source, target])
        level = level_of(source, target)
        try:
            edges = (
                FeatureCoder.fit([source.edge_attr, target.edge_attr]) if edge_features else None
            )
        except InputError as error:
            raise InputError(
                f"In the edge attributes, {error} Pass `edge_features=False` to go without them."
            ) from None
        nodes = FeatureCoder.fit([source.x, target.x])
        return cls(nodes, edges if edges and edges.width else None, level)

    def then(self, chain: Chain) -> "Preprocessor":
        """With the transforms that were fitted to the coded source and target."""
        steps = {name: tuple(step[side] for step in chain) for side, name in enumerate(DOMAINS)}
        return replace(self, transforms=steps)

    def __call__(self, data: Domain, domain: DomainName = "target") -> Prepared:
        """Code the columns of `data`, and transform them with the statistics of `domain`."""
        ptr = self.level.graph_offsets(data)
        attributes = dense(self.edges.transform(data.edge_attr)) if self.edges else None
        x = in_row_order(self.nodes.transform(data.x))
        edges, weights = data._stored("edge_index"), data._stored("edge_weight")
        prepared = Prepared(x, edges, weights, attributes, ptr)
        for transform in self.transforms[domain]:
            prepared = transform(prepared)
        return prepared

    @property
    def notes(self) -> list[str]:
        """What was decided about columns once both domains were seen together."""
        return [note for coder in (self.nodes, self.edges) if coder for note in coder.notes]

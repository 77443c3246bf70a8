"""From a user's domain to what a model reads: fitted once, then frozen."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tougda_fast.data import Domain, FeatureCoder
from tougda_fast.data.arrays import Array
from tougda_fast.data.blocks import in_row_order
from tougda_fast.data.column_names import check_column_names
from tougda_fast.data.graph_columns import fit_graph_coder, graph_columns_for
from tougda_fast.data.limits import MAX_EDGE_WORDS
from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import DomainName, Prepared
from tougda_fast.loaders.levels import Level, level_of
from tougda_fast.preprocessing.preparation import Chain
from tougda_fast.preprocessing.transforms import Transform, dense

DOMAINS: tuple[DomainName, ...] = ("source", "target")
_WITHOUT_THEM = "Pass `edge_features=False` to go without them."


@dataclass(frozen=True)
class Preprocessor:
    """The coding of columns, then transforms with one domain's statistics.

    The caller says whose statistics apply. Nothing is guessed from the data, so the answer for a
    sample never depends on what else is in its file.

    Attributes:
        nodes: the coding of the nodes' columns.
        edges: that of the edges' columns, or None if the model reads none.
        level: whether nodes or graphs are the samples.
        transforms: for each domain, its transforms in order. Domains may share one.
        graphs: the coding of the columns of whole graphs, or None if the model reads none.
        graph_notes: on the graphs' columns that the fit left out.
    """

    nodes: FeatureCoder
    edges: FeatureCoder | None
    level: Level
    transforms: Mapping[DomainName, tuple[Transform, ...]] = field(
        default_factory=lambda: dict.fromkeys(DOMAINS, ())
    )
    graphs: FeatureCoder | None = None
    graph_notes: tuple[str, ...] = ()

    @classmethod
    def coding(cls, source: Domain, target: Domain, edge_features: bool) -> "Preprocessor":
        """One that only codes columns: the nodes', and if asked the edges' and the graphs'."""
        check_column_names([source, target])
        level = level_of(source, target)
        nodes = FeatureCoder.fit([source.x, target.x])
        if not edge_features:
            return cls(nodes, None, level)
        with _blaming("edge attributes", _WITHOUT_THEM):
            edges = FeatureCoder.fit([source.edge_attr, target.edge_attr], MAX_EDGE_WORDS)
        with _blaming("graph columns", _WITHOUT_THEM):
            graphs, notes = fit_graph_coder(source, target)
        return cls(
            nodes, edges if edges.width else None, level, graphs=graphs, graph_notes=tuple(notes)
        )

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
        prepared = Prepared(x, edges, weights, attributes, ptr, self._graph_attr(data))
        for transform in self.transforms[domain]:
            prepared = transform(prepared)
        return prepared

    @property
    def notes(self) -> list[str]:
        """What was decided about columns once both domains were seen together."""
        coders = filter(None, (self.nodes, self.edges, self.graphs))
        return [*(note for coder in coders for note in coder.notes), *self.graph_notes]

    def _graph_attr(self, data: Domain) -> Array | None:
        if self.graphs is None:
            return None
        with _blaming("graph columns"):
            return dense(self.graphs.transform(graph_columns_for(self.graphs, data)))


@contextmanager
def _blaming(columns: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the {columns}, {error} {advice}".strip()) from None

"""Sizes past which input is refused, before any memory is spent on it."""

from tougda_fast.errors import InputError

MAX_NODES = 100_000_000
MAX_COLUMNS = 1_000_000
MAX_CATEGORIES = 1_000
MAX_WORDS = 10_000  # from one column of the nodes, whose counts are sparse
MAX_GRAPH_WORDS = 256  # those of graphs and edges are dense
MAX_EDGE_WORDS = 32
MAX_EXPANSION = 100
# The citation features are 279 MB of text that packs 480 times: small files may expand freely.
FREE_EXPANSION_BYTES = 512 * 2**20


def check_size(count: int, limit: int, what: str) -> None:
    """Refuse a `count` of `what` that is past the `limit`."""
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}.")


def expansion_limit(packed: int) -> int:
    """The most bytes that `packed` compressed bytes may become."""
    return max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed)


def check_expansion(packed: int, expanded: int, where: object) -> None:
    """Refuse a file, at `where`, whose `packed` bytes expand past `expansion_limit`."""
    if expanded > expansion_limit(packed):
        raise InputError(
            f"{where} expands from {packed:,} to {expanded:,} bytes or more, past the limit of "
            f"{MAX_EXPANSION} times its size. If you trust it, store it uncompressed."
        )

"""Every benchmark by name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from tougda_fast.data.benchmarks import networks
from tougda_fast.data.benchmarks.cache import cache_path, cached
from tougda_fast.data.benchmarks.checksums import SHA256
from tougda_fast.data.benchmarks.storage import Remote
from tougda_fast.data.domain import Domain
from tougda_fast.data.formats import ogb
from tougda_fast.data.formats.folder import Folder
from tougda_fast.data.formats.pygda import read_pygda
from tougda_fast.data.formats.tu import read_tu
from tougda_fast.data.splitting import ranked
from tougda_fast.errors import InputError

SUITES: dict[str, tuple[str, ...]] = {
    "citation": ("ACMv9", "DBLPv8"),
    "cdne": ("ACMv9", "Citationv1", "DBLPv7"),
    "airports": ("USA", "Europe", "Brazil"),
    "twitch": ("Twitch-DE", "Twitch-ENGB"),
    "mutagenicity": ("M0", "M1", "M2", "M3"),
    "letter": ("Letter-low", "Letter-med", "Letter-high"),
    "nci": ("NCI1", "NCI109"),
}
CDNE_ACM = "ACMv9-cdne"

_GITHUB = "https://raw.githubusercontent.com"
_UDAGCN = f"{_GITHUB}/Neural-Network-Compression/GCN-MBC/5b10022d5e431fef3242503d5e2b51297017c8fc"
_ACDNE = f"{_GITHUB}/shenxiaocam/ACDNE/b3cafed35a75c5c087d5b1ad5667a6bfaee19992/ACDNE_codes/input"
_AIRPORTS = f"{_GITHUB}/leoribeiro/struc2vec/77b4cc63e79a37b1496f340c7772d932038417ec/graph"
_TWITCH = f"{_GITHUB}/benedekrozemberczki/datasets/0f1d339a10cdb25bcdf6e25ae67654ccc48cb5d4/twitch"
_TU = (
    "https://www.chrsmrrs.com/graphkerneldatasets",
    f"{_GITHUB}/bknyaz/graph_nn/42424688d23f34f6b6e9b4c110f3381c02198312/data",
)
_OGB = "https://snap.stanford.edu/ogb/data"
_MUTAGENICITY_BLOCK = 1084  # Four of these leave out the densest of the 4,337 graphs.


@dataclass(frozen=True)
class Benchmark:
    """A public data set. `samples` is its published number of nodes, or of graphs."""

    name: str
    suite: str
    level: Literal["node", "graph"]
    samples: int
    remotes: tuple[Remote, ...]
    read: Callable[..., Domain]

    @property
    def size(self) -> str:
        """Its number of samples, as text."""
        return f"{self.samples:,} {self.level}s"

    @property
    def on_disk(self) -> bool:
        """Whether it can be loaded without a download."""
        return cache_path(self.name).is_file() or all(r.on_disk() for r in self.remotes)

    def folder(self) -> Folder:
        """Its files, which are downloaded if they are not on disk."""
        files = [file for remote in self.remotes for file in remote.fetch()]
        return Folder(files[0].path, files)

    def load(self, part: str = "") -> Domain:
        """The data set or, for OGB, a part of it: `train`, `valid`, `test` or some years."""
        if self.suite == "ogb":
            ogb.require_extra("ogb")  # Now, rather than when a finished run is scored.
            domain = self.read(self.folder(), self.name, part)
            return domain.renamed(f"{self.name}:{part}".rstrip(":"), origin="ogb")
        if part:
            raise InputError(
                f"{self.name} has no part {part!r}. A set of graphs is split by a name such as "
                "NCI1:density:0/4 or NCI1:size:1/2."
            )

        def parse() -> Domain:
            return self.read(self.folder(), self.name)

        domain = cached(self.name, parse) if self.suite == "citation" else parse()
        origin = "citation, as in the paper" if self.suite == "citation" else self.suite
        return domain.renamed("ACMv9" if self.name == CDNE_ACM else self.name, origin=origin)


def _files(prefix: str) -> tuple[str, ...]:
    return tuple(name for name in SHA256 if name.startswith(prefix))


def _plain(folder: str, base: str, *names: str) -> tuple[Remote, ...]:
    return tuple(Remote(folder, (f"{base}/{name}",), (name,)) for name in names)


def _networks() -> Iterator[Benchmark]:
    drive = "The authors' copy is the Google Drive file 1DzQ3QN9yjQxU4vtYkXyCiJKFw7oCCPSM."
    for name, prefix, nodes in ("ACMv9", "acm_", 7410), ("DBLPv8", "dblp_", 5578):
        urls = (f"{_UDAGCN}/UDAGCN-master.zip",)
        remote = Remote("citation", urls, _files(prefix), by_hand=drive)
        yield Benchmark(name, "citation", "node", nodes, (remote,), read_pygda)
    for name, nodes in {CDNE_ACM: 9360, "Citationv1": 8935, "DBLPv7": 5484}.items():
        remotes = _plain("cdne", _ACDNE, f"{name.removesuffix('-cdne').lower()}.mat")
        yield Benchmark(name, "cdne", "node", nodes, remotes, networks.read_cdne)
    for name, nodes in {"USA": 1190, "Europe": 399, "Brazil": 131}.items():
        stem = f"{name.lower()}-airports"
        remotes = _plain("airports", _AIRPORTS, f"{stem}.edgelist", f"labels-{stem}.txt")
        yield Benchmark(name, "airports", "node", nodes, remotes, networks.read_airports)
    twitch = {"DE": 9498, "ENGB": 7126, "ES": 4648, "FR": 6549, "PTBR": 1912, "RU": 4385}
    for code, nodes in (twitch | {"TW": 2772}).items():
        remotes = _plain("twitch", f"{_TWITCH}/{code}", *_files(code))
        yield Benchmark(f"Twitch-{code}", "twitch", "node", nodes, remotes, networks.read_twitch)


def _read_mutagenicity_block(block: int, folder: Folder, name: str) -> Domain:
    whole, start = read_tu(folder, name), block * _MUTAGENICITY_BLOCK
    return whole.subset(np.sort(ranked(whole, "density")[start : start + _MUTAGENICITY_BLOCK]))


def _graph_sets() -> Iterator[Benchmark]:
    def remotes(name: str) -> tuple[Remote, ...]:
        return (
            Remote("tu", tuple(f"{base}/{name}.zip" for base in _TU), _files(f"{name}_"), name),
        )

    for block, name in enumerate(SUITES["mutagenicity"]):
        read = partial(_read_mutagenicity_block, block)
        size = _MUTAGENICITY_BLOCK
        yield Benchmark(name, "mutagenicity", "graph", size, remotes("Mutagenicity"), read)
    for suite, sizes in {
        "letter": dict.fromkeys(SUITES["letter"], 2250),
        "nci": {"NCI1": 4110, "NCI109": 4127},
        "tu": {"Mutagenicity": 4337, "MUTAG": 188},
    }.items():
        for name, graphs in sizes.items():
            yield Benchmark(name, suite, "graph", graphs, remotes(name), read_tu)


def _ogb() -> Iterator[Benchmark]:
    def remotes(name: str, path: str, files: tuple[str, ...]) -> tuple[Remote, ...]:
        names = tuple(f"{file}.csv" for file in files)
        return (Remote("ogb", (f"{_OGB}/{path}.zip",), names, name.replace("-", "_")),)

    for short, graphs in {"bace": 1513, "bbbp": 2039, "hiv": 41127}.items():
        name, path = f"ogbg-mol{short}", f"graphproppred/csv_mol_download/{short}"
        files = remotes(name, path, ogb.MOLECULE_FILES + ogb.SPLITS)
        yield Benchmark(name, "ogb", "graph", graphs, files, ogb.read_molecules)
    files = remotes("ogbn-arxiv", "nodeproppred/arxiv", ogb.ARXIV_FILES)
    yield Benchmark("ogbn-arxiv", "ogb", "node", 169_343, files, ogb.read_arxiv)


BENCHMARKS = {b.name.lower(): b for b in (*_networks(), *_graph_sets(), *_ogb())}


def list_benchmarks() -> list[Benchmark]:
    """Every benchmark, with `name`, `suite`, `level`, `size` and `on_disk`. Nothing is loaded."""
    return list(BENCHMARKS.values())

"""Which reader a path needs."""

from pathlib import Path

from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.folder import File, Folder, check_archive
from tougda_fast.data.formats.matrices import read_mat, read_npy_folder, read_npz
from tougda_fast.data.formats.pygda import read_pygda
from tougda_fast.data.formats.tu import read_tu
from tougda_fast.data.text import listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_EXPECTED = (
    "Expected a folder or zip with nodes.csv and edges.csv, a TUDataset, pygda's _docs.txt layout, "
    "edge_index.npy and x.npy, an .npz or .mat file, or a CSV file with a smiles column."
)


def _tables(*stems: str) -> list[str]:
    return [stem + suffix for stem in stems for suffix in _TABLE_SUFFIXES]


def _read_tables(folder: Folder, name: str, options: ReadOptions) -> Domain:
    from tougda_fast.data.formats.table_files import read_tables

    nodes, edges = folder.require(*_tables("nodes")), folder.require(*_tables("edges"))
    return read_tables(nodes, edges, folder.find(*_tables("graphs")), name, options)


_LAYOUTS = (
    (_tables("nodes", "edges"), _read_tables),
    (["*_graph_indicator.txt", "*_graph_labels.txt", "*_A.txt"], read_tu),
    (["*_docs.txt", "*_edgelist.txt"], read_pygda),
    (["edge_index.npy", "x.npy"], read_npy_folder),
)


def is_data(path: Path) -> bool:
    """Whether `path` is a folder in one of the layouts that can be read."""
    return path.is_dir() and any(Folder.at(path).matching(*marks) for marks, _ in _LAYOUTS)


def read_path(path: Path, options: ReadOptions) -> Domain:
    name, file = str(path), File(path)
    suffix = Path(file.name).suffix.lower()
    if path.is_dir() or suffix == ".zip":
        if path.is_file():
            check_archive(path)
        folder = Folder.at(path)
        for marks, read in _LAYOUTS:
            if folder.matching(*marks):
                return read(folder, name, options)
        holds = listed(file.name for file in folder.files) or "no files"
        raise InputError(f"{path} holds {holds}. {_EXPECTED}")
    if suffix in (".npz", ".mat"):
        return (read_npz if suffix == ".npz" else read_mat)(path, name, options)
    if file.name.lower() in _tables("nodes", "edges", "graphs"):
        raise InputError(f"{path} is one part of a graph. Give its folder, {path.parent}.")
    if suffix in _TABLE_SUFFIXES:
        from tougda_fast.data.formats.smiles import read_smiles

        return read_smiles(file.within_limits(), name, options)
    pickled = " Pickled files are never opened." * (suffix in (".pt", ".pth", ".pkl", ".pickle"))
    raise InputError(f"{path} is not in a format that can be read.{pickled} {_EXPECTED}")

"""Which reader a path needs. Those that use pandas or networkx are imported only when chosen."""

import os
from dataclasses import replace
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
_EDGE_LIST_SUFFIXES = (".edgelist", ".edges", ".el")
_GRAPH_SUFFIXES = (".graphml", ".gexf", ".gml")
_EXPECTED = (
    "Expected a folder or zip with nodes.csv and edges.csv, a TUDataset, pygda's layout or "
    "edge_index.npy; an edge list; a table with a smiles column; or a file that ends in .graphml, "
    ".gexf, .gml, .sdf, .npz or .mat."
)


def _tables(*stems: str) -> list[str]:
    return [stem + suffix for stem in stems for suffix in _TABLE_SUFFIXES]


def _suffix(file: File) -> str:
    return Path(file.name).suffix.lower()


def _other_tables(folder: Folder) -> list[File]:
    """The files that may hold rows, apart from the usual tables of nodes and graphs."""
    known = folder.matching(*_tables("nodes", "graphs"))
    rows = folder.matching(*(f"*{end}" for end in (*_TABLE_SUFFIXES, *_EDGE_LIST_SUFFIXES)))
    prose = ("readme", "license", "licence", "citation", "citing")
    return [f for f in rows if f not in known and Path(f.name).stem.lower() not in prose]


def _read_tables(folder: Folder, name: str, options: ReadOptions) -> Domain:
    """A table of nodes, with the table of edges or else the only other table."""
    from tougda_fast.data.formats.table_files import read_tables

    nodes, edges = folder.require(*_tables("nodes")), folder.find(*_tables("edges"))
    if edges is None and len(others := _other_tables(folder)) == 1:
        edges = others[0].within_limits()
    edges = edges or folder.require(*_tables("edges"))
    return read_tables(nodes, edges, folder.find(*_tables("graphs")), name, options)


def _read_featureless(folder: Folder, name: str, options: ReadOptions) -> Domain:
    """One file of edges, and perhaps one with `label` in its name."""
    from tougda_fast.data.formats.featureless import read_featureless

    files = [file.within_limits() for file in _other_tables(folder)]
    labels = [file for file in files if "label" in file.name.lower()]
    edges = [file for file in files if file not in labels]
    if len(edges) != 1 or len(labels) > 1 or folder.matching(*_tables("graphs")):
        raise InputError(
            f"{folder.path} has no nodes.csv. Without one it must hold a single file of edges, "
            f"and at most one of labels, but it holds {listed(f.name for f in folder.files)}."
        )
    domain = read_featureless(edges[0], next(iter(labels), None), name, options)
    unread = [file.name for file in folder.files if file not in files]
    return domain.renamed(name, f"left out the files {listed(unread)}") if unread else domain


_EDGE_LISTS = [*_tables("*edges", "*edgelist"), *(f"*{end}" for end in _EDGE_LIST_SUFFIXES)]
_LAYOUTS = (
    (_tables("nodes"), _read_tables),
    (["*_graph_indicator.txt", "*_graph_labels.txt", "*_A.txt"], read_tu),
    (["*_docs.txt"], read_pygda),
    (["edge_index.npy", "x.npy"], read_npy_folder),
    ([*_EDGE_LISTS, *_tables("*labels", "*label")], _read_featureless),
)


def is_data(path: Path) -> bool:
    """Whether `path` is a folder in one of the layouts that can be read."""
    return path.is_dir() and any(Folder.at(path).matching(*marks) for marks, _ in _LAYOUTS)


def read_path(path: Path, options: ReadOptions) -> Domain:
    """The domain in a file, folder or zip archive, in any of the formats of docs/formats.md."""
    if not path.is_dir() and path.suffix.lower() != ".zip":
        return _read_file(File(path, encoding=options.encoding), str(path), options)
    if path.is_file():
        check_archive(path)
    files = [replace(file, encoding=options.encoding) for file in Folder.at(path).files]
    folder = Folder(path, files)
    for marks, read in _LAYOUTS:
        if folder.matching(*marks):
            return read(folder, str(path), options)
    if len(published := folder.matching(*(f"*{end}" for end in (*_GRAPH_SUFFIXES, ".sdf")))) == 1:
        return _read_file(published[0], str(path), options)  # such files often come zipped
    holds = listed(file.name for file in folder.files) or "no files"
    raise InputError(f"{path} holds {holds}. {_EXPECTED}")


def _read_file(file: File, name: str, options: ReadOptions) -> Domain:
    suffix = _suffix(file)
    if suffix in (".npz", ".mat"):
        return (read_npz if suffix == ".npz" else read_mat)(file.path, name, options)
    if suffix in _GRAPH_SUFFIXES:
        from tougda_fast.data.formats.graph_files import read_graph_file

        return read_graph_file(file.within_limits(), name, options)
    if suffix == ".sdf":
        from tougda_fast.data.formats.sdf import read_sdf

        return read_sdf(file.within_limits(), name, options)
    if suffix in (*_TABLE_SUFFIXES, *_EDGE_LIST_SUFFIXES):
        return _read_lone_table(file.within_limits(), name, options)
    pickled = " Pickled files are never opened." * (suffix in (".pt", ".pth", ".pkl", ".pickle"))
    raise InputError(f"{file} is not in a format that can be read.{pickled} {_EXPECTED}")


def _read_lone_table(file: File, name: str, options: ReadOptions) -> Domain:
    """Edges, or else molecules."""
    from tougda_fast.data.formats.featureless import holds_edges, read_featureless
    from tougda_fast.data.formats.smiles import read_smiles

    stem = Path(file.name).stem.lower()
    beside = (name.lower().removesuffix(".gz") for name in os.listdir(file.path.parent))
    if stem in ("nodes", "graphs") or (stem == "edges" and {*_tables("nodes")} & {*beside}):
        raise InputError(f"{file} is one part of a graph. Give its folder, {file.path.parent}.")
    if _suffix(file) in _EDGE_LIST_SUFFIXES or holds_edges(file, options):
        return read_featureless(file, None, name, options)
    return read_smiles(file, name, options)

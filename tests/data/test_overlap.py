import networkx as nx

from tougda_fast.data import as_domain, overlap_mask


def molecule(atoms, bonds, order=1):
    graph = nx.Graph()
    graph.add_nodes_from((i, {"element": atom}) for i, atom in enumerate(atoms))
    graph.add_edges_from(bonds, order=order)
    return graph


def test_only_graphs_with_the_same_structure_atoms_and_bonds_overlap():
    chain = [(0, 1), (1, 2)]
    source = [molecule("CCO", chain), molecule("N", [])]
    target = [
        molecule("OCC", chain),
        molecule("COC", chain),
        molecule("CCO", [*chain, (0, 2)]),
        molecule("CCO", chain, order=2),
        molecule("N", []),
        molecule("S", []),
    ]
    mask = overlap_mask(as_domain(source), as_domain(target))
    assert mask.tolist() == [True, False, False, False, True, False]

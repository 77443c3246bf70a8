"""Generated graphs with the shapes that break kernels. Each is (edge_index, num_nodes)."""

import torch


def random_edges(nodes, edges, seed=0):
    return torch.randint(nodes, (2, edges), generator=torch.Generator().manual_seed(seed))


def star(leaves):
    spokes = torch.stack([torch.zeros(leaves, dtype=torch.long), torch.arange(1, leaves + 1)])
    return torch.cat([spokes, spokes.flip(0)], dim=1)


def hubs(nodes=60, parallel=9000):
    """Node 3 receives, and node 7 sends, so many parallel edges that their rows are split."""
    edges = random_edges(nodes, 2 * parallel + 100, seed=1)
    edges[1, :parallel] = 3
    edges[0, parallel : 2 * parallel] = 7
    return edges


SMALL = {
    "no nodes": (torch.empty(2, 0, dtype=torch.long), 0),
    "no edges": (torch.empty(2, 0, dtype=torch.long), 5),
    "only loops": (torch.tensor([[0, 0, 1], [0, 0, 1]]), 2),
    "isolated nodes": (random_edges(9, 14) * 3, 40),
    "parallel edges and loops": (random_edges(6, 70), 6),
    "directed path": (torch.stack([torch.arange(10), torch.arange(1, 11)]), 11),
    "star": (star(45), 46),
    "small hubs": (hubs(10, 135), 10),  # split by the GPU kernels, whose chunks are shorter
}
LARGE = {"hubs": (hubs(), 60), "many tasks": (random_edges(900, 7000), 900)}
GRAPHS = SMALL | LARGE

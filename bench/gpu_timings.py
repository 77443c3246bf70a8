"""The timed stages of `bench.gpu`: `python -m bench.gpu_timings operators|fit cuda|cpu`."""

import dataclasses
import functools
import os
import statistics
import sys
import time

import scipy.sparse
import torch
from torch.nn.functional import cross_entropy, dropout
from torch.utils.benchmark import Timer
from torch_geometric.nn import GCN, SimpleConv, global_max_pool, global_mean_pool

from bench import graphs, peers, report
from bench.report import OURS, Group, Timing
from bench.test_operators import bag_of_words
from tougda_fast import Graph, ops
from tougda_fast.backends.choice import availability, resolve_device
from tougda_fast.data import Domain, load_pair
from tougda_fast.ops.segments import Segments

STAGE, DEVICE = sys.argv[1], resolve_device(sys.argv[2])
TINY = DEVICE.type == "cpu"
BACKENDS = ["cpu"] if TINY else ["triton", "cuda"]
WIDTHS = [16] if TINY else graphs.WIDTHS
HAS_DATA = bool(os.environ.get("TOUGDA_DATA")) and not TINY
# Nodes and mean degree, for the stand-ins
SIZES = {"ACMv9": (7410, 3), "Twitch-DE": (9498, 32), "power law": (170_000, 14)}


class PyG(peers.EdgeList):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.edge_index, self.conv = torch.stack([self.senders, self.receivers]), SimpleConv()

    def product(self, values, h):
        return self.conv((h, None), self.edge_index, values, self.shape[::-1])


# On a GPU, torch's plain sparse product is cuSPARSE's.
PEERS = {"torch CSR": functools.partial(peers.TorchCsr, reduce=()), "PyG": PyG}


def leaves(*shapes):
    return [torch.randn(shape, device=DEVICE, requires_grad=True) for shape in shapes]


@functools.cache
def named_graphs():
    if TINY:
        found = {"tiny": graphs.power_law(50)}
    elif HAS_DATA:
        found = {name: graphs.load(name) for name in SIZES}
    else:
        found = {f"generated {name}": graphs.power_law(*size) for name, size in SIZES.items()}
    return {name: (edges.to(DEVICE), nodes) for name, (edges, nodes) in found.items()}


def on_graphs(make_sides):
    """Yields each case's name, leaves, forward pass for each side, and number of entries."""
    for name, (edge_index, nodes) in named_graphs().items():
        graph = Graph.from_edge_index(edge_index, nodes)
        for width in WIDTHS:
            yield f"{name}, {width}", *make_sides(graph, edge_index, width), graph.num_edges


def gated(graph, edge_index, width):
    nodes = graph.num_nodes
    h, *scores = inputs = leaves((nodes, width), nodes, nodes)
    return inputs, {OURS: lambda: ops.gated_propagate(h, graph, *scores)} | {
        name: functools.partial(peers.gated_propagate, peer(edge_index, nodes, nodes), *inputs)
        for name, peer in PEERS.items()
    }


def products(index, values, h, rows):
    made = {name: peer(index, len(h), rows) for name, peer in PEERS.items()}
    return {name: functools.partial(p.product, values[p.order], h) for name, p in made.items()}


def ungated(graph, edge_index, width):
    (h,) = leaves((graph.num_nodes, width))
    index = torch.cat([edge_index, torch.arange(len(h), device=DEVICE).expand(2, -1)], dim=1)
    values = index[1].bincount().rsqrt()[index].prod(0)
    return [h], {OURS: lambda: ops.propagate(h, graph)} | products(index, values, h, len(h))


def edge_dots(graph, edge_index, width):
    x, y = leaves(*[(graph.num_nodes, width)] * 2)
    return [x, y], {
        OURS: lambda: ops.edge_dot(x, y, graph),
        "PyG": lambda: (x.index_select(0, edge_index[1]) * y.index_select(0, edge_index[0])).sum(1),
    }


def epilogue(graph, _, width):
    x, bias = leaves((graph.num_nodes, width), width)
    return [x, bias], {
        OURS: lambda: ops.activate(x, bias=bias, relu=True, dropout=0.5),
        "torch": lambda: dropout((x + bias).relu(), 0.5),
    }


def sparse_features():
    x = (bag_of_words(50, 70, 5) if TINY else bag_of_words()).to(DEVICE)
    features = ops.SparseFeatures(x, DEVICE)
    for width in WIDTHS:
        (weight,) = leaves((x.shape[1], width))
        sides = {OURS: functools.partial(ops.sparse_product, features, weight)}
        sides |= products(x.indices().flip(0), x.values(), weight, len(x))
        yield f"width {width}", [weight], sides, len(x.values())


def readout(count, size):
    (x,) = leaves((count * size, 128))
    ptr = torch.arange(count + 1, device=DEVICE) * size
    batch, names = torch.repeat_interleave(ptr.diff()), ["mean", "max"]
    pools = global_mean_pool, global_max_pool
    sides = {
        OURS: lambda: ops.segment_reduce(x, Segments(ptr, len(x)), names),
        "torch": lambda: torch.cat(
            [torch.segment_reduce(x, name, offsets=ptr, unsafe=True) for name in names], dim=1
        ),
        "PyG": lambda: torch.cat([pool(x, batch, count) for pool in pools], dim=1),
    }
    return f"{count} graphs of {size}", [x], sides, 0


def measure(function):
    """Wall time, launches included. The timer waits for the device."""
    function()
    timer = Timer("function()", globals={"function": function})
    taken = timer.blocked_autorange(min_run_time=0.01 if TINY else 0.08)
    return Timing(taken.median, taken.iqr / taken.median)


def measure_step(forward, inputs):
    """The time of a forward and a backward pass, and the bytes of their inputs and outputs."""
    outputs = forward()
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    upstream = [torch.randn_like(y) for y in outputs]
    moved = 2 * sum(x.nbytes for x in (*inputs, *outputs))
    return measure(lambda: torch.autograd.grad(forward(), inputs, upstream)), moved


def compare(cases, backends, *groups):
    """Prints a table for each back end and (group, the peers that it is held against)."""
    tables = {backend: {} for backend in backends}
    for case, inputs, sides, entries in cases:
        theirs = {name: measure_step(f, inputs)[0] for name, f in sides.items() if name != OURS}
        for backend, table in tables.items():
            with ops.use_backend(backend):
                ours, moved = measure_step(sides[OURS], inputs)
            rate = (moved + 8 * entries) / ours.median / 1e9  # an index for each entry, each way
            table[f"{case} ({rate:.0f} GB/s)"] = {OURS: ours} | theirs
    for backend, table in tables.items():
        for group, *names in groups:
            chosen = {
                case: {
                    side: t for side, t in timings.items() if not names or side in (OURS, *names)
                }
                for case, timings in table.items()
            }
            named = dataclasses.replace(group, name=f"{group.name} on {backend}")
            print("\n".join(report.lines(named, chosen)))


def time_operators(backends):
    block = torch.empty(1 << (10 if TINY else 28), device=DEVICE)
    print(f"A copy moves {2 * block.nbytes / measure(block.clone).median / 1e9:.0f} GB/s. Rates")
    print("below count each input and output once, however often a kernel gathers from it.\n")
    title = "Gated propagation"
    floors = (Group(title, floor=2, goal=4), "torch CSR"), (Group(title, floor=5, goal=10), "PyG")
    compare(on_graphs(gated), backends, *floors)
    readouts = [(4, 5)] if TINY else [(128, 30), (4096, 30), (8, 10_000)]
    for name, cases in {
        "Ungated propagation": on_graphs(ungated),
        "Sparse features times weights": sparse_features(),
        "Readout, mean and max": (readout(*case) for case in readouts),
        "Edge dot products": on_graphs(edge_dots),
        "Bias, ReLU and dropout": ((*case[:3], 0) for case in on_graphs(epilogue)),
    }.items():
        compare(cases, backends, (Group(name),))


def generated_domain(nodes):
    words = bag_of_words(nodes, 70 if TINY else 7500, 5 if TINY else 40)
    x = scipy.sparse.csr_array((words.values(), tuple(words.indices())), words.shape)
    return Domain(graphs.power_law(nodes, 4)[0], x=x, y=torch.arange(nodes) % 6)


def yardstick(source, epochs):
    """PyG's two-layer GCN on the source alone, with dense features."""
    x = torch.randn(source.num_nodes, 70 if TINY else 7500, device=DEVICE)
    edge_index, y = source.edge_index.to(DEVICE), torch.arange(len(x), device=DEVICE) % 6
    model = GCN(x.shape[1], 128, 2, 6, dropout=0.5, cached=True).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for _ in range(epochs):
        optimizer.zero_grad()
        cross_entropy(model(x, edge_index), y).backward()
        optimizer.step()


def measure_run(run):
    """The median of three runs of `run(epochs)`, after a short one that compiles and warms up."""
    seconds = []
    for epochs in (6, 6) if TINY else (20, 200, 200, 200):
        start = time.perf_counter()
        run(epochs)
        torch.get_device_module(DEVICE).synchronize()
        seconds.append(time.perf_counter() - start)
    middle = statistics.median(seconds := seconds[1:])
    return Timing(middle, (max(seconds) - min(seconds)) / middle)


def time_fit(backends):
    from tougda_fast import TOUGDA

    sizes = (40, 50) if TINY else (5578, 7410)
    pair = load_pair("DBLPv8", "ACMv9") if HAS_DATA else [generated_domain(n) for n in sizes]

    def fit(backend, cuda_graph, epochs):
        options = {"device": DEVICE.type, "backend": backend, "cuda_graph": cuda_graph}
        TOUGDA(recipe="paper", seed=0, epochs=epochs, **options).fit(*pair)

    print("DBLPv8 -> ACMv9" if HAS_DATA else "A generated pair", "with the paper recipe")
    reference = measure_run(functools.partial(fit, "reference", False))
    print(f"PyG yardstick: {measure_run(functools.partial(yardstick, pair[0])).median:.3g} s\n")
    for cuda_graph in (False,) if TINY else (False, True):
        for backend in backends:
            ours = measure_run(functools.partial(fit, backend, cuda_graph))
            case = {f"{backend}, cuda_graph={cuda_graph}": {OURS: ours, "reference": reference}}
            print("\n".join(report.lines(Group("Whole fit", floor=5, goal=10), case)))


if __name__ == "__main__":
    print(f"torch {torch.__version__},", "dry run" if TINY else torch.cuda.get_device_name(DEVICE))
    faults = {name: reason for name, reason in availability().items() if reason}
    working = [name for name in BACKENDS if name not in faults]
    {"operators": time_operators, "fit": time_fit}[STAGE](working)
    sys.exit("\n".join(f"{name}: {faults[name]}" for name in BACKENDS if name in faults) or 0)

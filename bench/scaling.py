"""Time and memory on large generated pairs. Linux only.

    python -m bench.scaling default 100000 300000 1000000    a default run at each size
    python -m bench.scaling epoch 100000 300000 1000000      an epoch over every node
    python -m bench.scaling gcn 1000000                      the source-only GCN
    python -m bench.scaling capped 100000 --features 1000 --degree 4 --cap 0.7
    python -m bench.scaling estimate 50000                   full batch: estimate and peak

Each size runs in a fresh process, which prints one line of JSON.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tougda_fast import TOUGDA, Domain, load_pair
from tougda_fast.backends.choice import keeping_freed_memory
from tougda_fast.data.blocks import spans
from tougda_fast.data.generated import generated_network
from tougda_fast.loaders import sizing
from tougda_fast.memory import GB, PROC

CLASSES = 5
SHARES = {"source": (2, 2, 2, 2, 2), "target": (3, 2.5, 2, 1.5, 1)}


def write_pair(folder, nodes, features, degree=20):
    """Two folders of `.npy` files. Half of the edges stay within a class.

    Features are unit noise around class means that are about 1.1 apart. In the target the shares of
    the classes differ, each mean has drifted by half its length, and all are offset by twice that.
    """
    random = np.random.default_rng(0)
    means, drift, offset = random.standard_normal((3, CLASSES, features)) * 0.8 / features**0.5
    centres = {"source": means, "target": means + drift / 2 + offset[0]}
    for seed, (side, shares) in enumerate(SHARES.items()):
        graph = generated_network(nodes, shares, degree, homophily=0.5, seed=seed)
        (folder / side).mkdir(parents=True)
        np.save(folder / side / "edge_index", graph.edge_index)
        np.save(folder / side / "y", graph.y)
        x = np.lib.format.open_memmap(folder / side / "x.npy", "w+", np.float32, (nodes, features))
        for rows in spans(nodes, features):
            x[rows] = (
                random.standard_normal(x[rows].shape, np.float32) + centres[side][graph.y[rows]]
            )


def in_memory(folder):
    names = "edge_index", "x", "y"
    return [Domain(*(np.load(folder / side / f"{name}.npy") for name in names)) for side in SHARES]


def status(name):
    lines = (PROC / "self" / "status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(name))


def run(model, source, target):
    """Fit and predict. Preparation is all that comes before the end of the first epoch."""
    ends, start = [], time.perf_counter()
    model.fit(source, target, observer=lambda epoch: ends.append(time.perf_counter()))
    fitted = time.perf_counter()
    accuracy = (model.predict(target) == target.y).mean()
    return {
        "preparation_s": ends[0] - start,
        "training_s": fitted - ends[0],
        "prediction_s": time.perf_counter() - fitted,
        "total_s": time.perf_counter() - start,
        "epochs": len(ends),
        "accuracy": accuracy,
        "peak_resident_gb": status("VmHWM") / GB,
        "batching": model.batching_,
    }


def default(folder, options):
    return run(TOUGDA(**options.settings), *in_memory(folder))


def gcn(folder, options):
    return run(TOUGDA(method="gcn", **options.settings), *in_memory(folder))


def epoch(folder, options):
    """The teacher's adaptation, with the network that `auto` chooses for a small pair."""
    with tempfile.TemporaryDirectory() as small:
        write_pair(Path(small), 8000, options.features)
        settings = vars(TOUGDA(epochs=1).fit(*in_memory(Path(small))).settings_)
    settings |= {"features": "given", "pretrain": False, "meta": False, "sampling": "on"}
    settings |= {"batch_size": 512, "epoch_steps": 10**9} | options.settings
    model, pair = TOUGDA("paper", **settings), in_memory(folder)  # which fits no committee
    start = time.perf_counter()
    model.fit(*pair)
    seconds = time.perf_counter() - start
    return {
        "epoch_s": seconds,
        "peak_resident_gb": status("VmHWM") / GB,
        "batching": model.batching_,
    }


def capped(folder, options):
    """RLIMIT_DATA bounds all private memory. Past it, an allocation fails."""
    resource.setrlimit(resource.RLIMIT_DATA, (int(options.cap * GB),) * 2)
    size = sum(path.stat().st_size for path in folder.glob("*/x.npy"))
    figures = run(TOUGDA(**options.settings), *load_pair(folder / "source", folder / "target"))
    del figures["peak_resident_gb"]  # it counts the cached pages of the files
    return {"cap_gb": options.cap, "features_gb": size / GB} | figures


def estimate(folder, options):
    """What training adds to the memory in use when the choice is made."""
    brief = {"sampling": "off", "epochs": 3, "pretrain_epochs": 1, "cluster_epochs": 1}
    choose, figures = sizing.choose, {}

    def watched(work):
        with keeping_freed_memory():  # leaving this block returns what preparation freed
            figures["estimate"] = sizing.full_batch_bytes(work.domains, work.footprint)
        (PROC / "self" / "clear_refs").write_text("5")  # forgets the peak so far
        figures["before"] = status("VmRSS")
        return choose(work)

    sizing.choose = watched
    TOUGDA(**brief | options.settings).fit(*in_memory(folder))
    return {
        "added_gb": (status("VmHWM") - figures["before"]) / GB,
        "estimate_gb": figures["estimate"] / GB,
    }


def main():
    measures = {f.__name__: f for f in (default, epoch, gcn, capped, estimate)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("nodes", type=int, nargs="+", help="in each domain")
    parser.add_argument("--features", type=int, default=128)
    parser.add_argument("--degree", type=float, default=20, help="entries a node")
    parser.add_argument("--cap", type=float, default=1.5, help="GB, for `capped`")
    parser.add_argument(
        "--settings", type=json.loads, default={}, help="arguments of TOUGDA, as JSON"
    )
    parser.add_argument("--data", type=Path, help="a folder in which to keep the pairs")
    parser.add_argument("--pair", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.pair:
        figures = measures[options.measure](options.pair, options)
        rounded = {k: round(v, 4) if isinstance(v, float) else v for k, v in figures.items()}
        print(json.dumps({"pair": options.pair.name} | rounded))
        return
    with tempfile.TemporaryDirectory() as scratch:
        for nodes in options.nodes:
            pair = (
                options.data or Path(scratch)
            ) / f"{nodes}x{options.features}x{options.degree:g}"
            if not pair.exists():
                write_pair(pair, nodes, options.features, options.degree)
            command = [sys.executable, "-m", "bench.scaling", *sys.argv[1:], "--pair", pair]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    main()

"""What each process of test_distributed.py runs: `ranks.py FOLDER`, under torchrun or alone."""

import sys
from pathlib import Path

import safetensors.torch
import torch

from tests.samples import rings_and_paths
from tougda_fast import TOUGDA
from tougda_fast.data.generated import generated_pair
from tougda_fast.errors import InputError
from tougda_fast.methods import all_methods
from tougda_fast.training import distributed

NETWORKS = generated_pair(120)
SETS = rings_and_paths(41, 0, continuous=True), rings_and_paths(17, 1, continuous=True)
BRIEF = {"epochs": 2, "distil_epochs": 1}
# The encoder draws nothing. The gates' KL is a mean over a rank's own edges, so it is off too.
STILL = {"gate_mode": "mean", "dropout": 0.0, "noise": 0.0, "beta": 0.0}
STILL |= {"epochs": 3, "pretrain_epochs": 1, "cluster_epochs": 1, "distil_epochs": 3}
STILL |= {"pretrain": True, "critic_weight": 0.5}


class Normalised(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(width, 8), torch.nn.BatchNorm1d(8))

    def forward(self, x, edge_index):
        return self.layers(x)


FITS = {
    "still networks": (NETWORKS, {"batch_size": 32, "epoch_steps": 1, **STILL}),
    "still sets": (SETS, {"recipe": "paper", "batch_size": 64, **STILL}),
    "networks": (NETWORKS, {"batch_size": 32, "epochs": 4, "distil_epochs": 3}),
    "paper networks": (NETWORKS, {"recipe": "paper", "epochs": 3, "pretrain_epochs": 1}),
    "sets": (SETS, {"batch_size": 2, **BRIEF}),  # some batches have one graph for two ranks
    "running statistics": (SETS, {"encoder": Normalised, "batch_size": 16, **BRIEF}),
}
FITS |= {
    name: (SETS if "sets" in method.kinds else NETWORKS, {"method": name, **BRIEF, "epochs": 1})
    for name, method in all_methods().items()
    if method.samples
}


def results(names):
    saved = {}
    for name in names:
        pair, arguments = FITS[name]
        model = TOUGDA(device="cpu", **arguments).fit(*pair)
        saved |= {f"{name}/{key}": value for key, value in model.network_.state_dict().items()}
        losses = [loss for epoch in model.history_ for loss in epoch["losses"].values()]
        saved[f"losses of {name}"] = torch.tensor(losses)
    return saved


def first_draws(rank):
    """What this rank's encoder draws, and what the objectives draw after it."""
    share = distributed.Share(rank, 2, torch.zeros(1), 1)
    torch.manual_seed(0)
    with distributed.own_draws(share):
        own = torch.rand(4)
    return {"own draws": own, "common draws": torch.rand(4)}


if __name__ == "__main__":
    with distributed.launched(on_gpu=False):
        rank, folder = distributed.rank_and_ranks()[0], Path(sys.argv[1])
        saved = results(FITS) | first_draws(rank)
        safetensors.torch.save_file(saved, folder / f"{rank}.safetensors")
        try:
            distributed.check_agreement("a number", torch.tensor([rank]))
        except InputError as error:
            (folder / f"{rank}.txt").write_text(str(error))
    threads = [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
    (folder / f"{rank}.threads").write_text("".join(threads))

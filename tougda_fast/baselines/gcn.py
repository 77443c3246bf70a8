"""GCN (Kipf and Welling, 2017), trained on the source alone: what no adaptation achieves."""

from tougda_fast.training.method import Method
from tougda_fast.training.stages import three_stages

GCN = Method(
    "gcn",
    three_stages,
    {
        "features": "given",
        "gates": False,
        "latent": 0,
        "dropout": 0.5,
        "optimizer": "adam",
        "lr": 0.01,
        "balance": 0.0,
        "pretrain": False,
        "align": False,
        "meta": False,
    },
)

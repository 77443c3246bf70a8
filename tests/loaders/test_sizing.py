import logging

import numpy as np
import pytest
import torch

from tests.fixtures.regenerate import stop_after
from tests.samples import accuracy, tangled_network
from tougda_fast import TOUGDA, InputError, memory
from tougda_fast.baselines import METHODS
from tougda_fast.data.generated import generated_pair
from tougda_fast.loaders import sizing
from tougda_fast.memory import GB
from tougda_fast.training import layerwise
from tougda_fast.training.network import footprint
from tougda_fast.training.settings import Settings

CPU = torch.device("cpu")
BRIEF = {"epochs": 2, "pretrain_epochs": 1, "cluster_epochs": 1, "distil_epochs": 2}
SMALL_STEPS = {"fanout": 2, "hops": 1}


@pytest.fixture(scope="module")
def pair():
    return generated_pair(400)


def choose(nodes, free, given=(), ranks=1, obstacle=None, **settings):
    """For a pair of this size, which is never allocated."""
    x = np.broadcast_to(np.float32(0), (nodes, 128))
    domain = tangled_network(9)._replace(x=x, edge_index=torch.zeros(()).expand(2, 20 * nodes))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "available", lambda: free)
        s = Settings(**settings)
        work = [domain] * 2, s, footprint(s), CPU, "batch_size" in given, ranks, obstacle
        return sizing.choose(sizing.Workload(*work))


@pytest.mark.parametrize(
    ("arguments", "sampling", "reason"),
    [
        ({"nodes": 50_000, "free": 16 * GB}, "off", "12.8 GB can be used"),
        ({"nodes": 50_000, "free": 0.5 * GB}, "on", "400 MB can be used"),
        ({"nodes": 10**6, "free": 500 * GB}, "on", "slower on a CPU"),
        ({"nodes": 10**6, "free": 500 * GB, "obstacle": "no"}, "off", "Full batch"),
        ({"nodes": 10**6, "free": GB, "sampling": "off"}, "off", "as asked"),
        ({"nodes": 1000, "free": GB, "sampling": "on"}, "on", "sampling is on"),
        ({"nodes": 1000, "free": GB, "given": ["batch_size"]}, "on", "batch size was given"),
        ({"nodes": 1000, "free": GB, "ranks": 2}, "on", "2 processes"),
    ],
)
def test_the_choice_follows_size_memory_and_wishes_and_says_why(arguments, sampling, reason):
    batching = choose(**arguments)
    assert batching.chosen["sampling"] == sampling and reason in batching.reason


def test_little_memory_gives_smaller_and_more_steps_but_ranks_always_agree():
    roomy, tight = (choose(10**6, free).chosen for free in (16 * GB, 0.3 * GB))
    assert tight["batch_size"] < roomy["batch_size"]
    assert tight["batch_size"] * tight["epoch_steps"] == roomy["batch_size"] * roomy["epoch_steps"]
    assert choose(10**6, 0.3 * GB, ranks=2).chosen == roomy


def test_a_deep_network_reaches_as_far_as_the_graphs_size_allows():
    small, large = (choose(n, 16 * GB, sampling="on", steps=3).chosen for n in (5000, 10**6))
    assert (small["hops"], large["hops"]) == (7, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"obstacle": "it cannot"}, "too large.*but it cannot"),
        ({"obstacle": "it cannot", "sampling": "on"}, "would be sampled.*but it cannot"),
        ({"ranks": 2, "sampling": "off"}, "Several processes"),
        ({"given": ["batch_size"], "batch_size": 50_000}, "50,000 seeds needs about"),
    ],
)
def test_what_cannot_work_is_refused_before_training(arguments, message):
    with pytest.raises(InputError, match=message):
        choose(10**6, GB, **arguments)


def test_a_method_that_cannot_be_sampled_stays_in_full_batch_or_refuses(pair):
    method = METHODS["gcn"]._replace(name="whole", samples=False)
    assert TOUGDA(method=method, batch_size=9, **BRIEF).fit(*pair).settings_.sampling == "off"
    with pytest.raises(InputError, match="whole trains on whole graphs only"):
        TOUGDA(method=method, sampling="on").fit(*pair)


def test_a_users_encoder_is_sampled_only_on_request(pair):
    class Encoder(torch.nn.Linear):
        def forward(self, x, edge_index):
            return super().forward(x)

    for sampling, wanted in (("auto", "off"), ("on", "on")):
        model = TOUGDA(encoder=Encoder(600, 8), sampling=sampling, batch_size=50, **BRIEF)
        assert model.fit(*pair).settings_.sampling == wanted and len(model.predict(pair[1])) == 400


@pytest.mark.parametrize(("first", "then"), [(0.002, 0), (0, 0.002)])
def test_a_resumed_run_keeps_its_choice_whatever_memory_there_is(
    pair, tmp_path, caplog, first, then
):
    def fit(memory_gb, **options):
        return TOUGDA(memory_gb=memory_gb, **BRIEF, **SMALL_STEPS).fit(*pair, **options)

    whole, path = fit(first), tmp_path / "checkpoint"
    assert whole.settings_.sampling == ("on" if first else "off")
    with pytest.raises(KeyboardInterrupt):
        fit(first, observer=stop_after(2), checkpoint=path, checkpoint_seconds=0)
    with caplog.at_level(logging.INFO, "tougda_fast"):
        resumed = fit(then, checkpoint=path)
    assert resumed.history_ == whole.history_ and resumed.batching_ in caplog.messages
    assert resumed.batching_.startswith("Sampling" if first else "Full batch")


def test_a_run_that_began_in_full_batch_is_not_resumed_by_several_processes():
    with pytest.raises(InputError, match="only be resumed by one process"):
        sizing.kept(choose(1000, GB), ranks=2)


def test_a_network_that_would_not_fit_is_predicted_in_chunks(pair, monkeypatch):
    model, calls, layers = TOUGDA(**BRIEF).fit(*pair), [], layerwise._layers
    monkeypatch.setattr(layerwise, "_layers", lambda *given: calls.append(1) or layers(*given))
    wanted = model.predict_proba(pair[1]), model.keep_probability(pair[1])
    assert not calls
    monkeypatch.setattr(memory, "available", lambda: 1000)
    np.testing.assert_allclose(model.predict_proba(pair[1]), wanted[0], atol=1e-5)
    np.testing.assert_allclose(model.keep_probability(pair[1]), wanted[1], atol=1e-5)
    assert len(calls) == 2


def test_sampled_training_is_about_as_good_as_full_batch():
    pair = generated_pair()
    full = TOUGDA(epochs=30).fit(*pair)
    sampled = TOUGDA(epochs=30, batch_size=300, epoch_steps=2, fanout=3, hops=2).fit(*pair)
    assert accuracy(sampled, pair[1]) > accuracy(full, pair[1]) - 0.04 > 0.6

import importlib.resources
import shutil
import sys

import pytest
import torch

from tests.backends.runners import HAS_GPU, NEEDS_TRITON, ROOT, Forwarding
from tougda_fast import Graph, InputError
from tougda_fast.backends import choice, reference
from tougda_fast.backends.gpu import GpuBackend
from tougda_fast.backends.native import check_triton_sources
from tougda_fast.ops import backend_name, propagate, use_backend

NO_GPU = pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
CYCLE = Graph.from_edge_index(torch.tensor([[0, 1, 2], [1, 2, 0]]))


def forget():
    for cached in (choice._load, choice._why_unusable, choice._resolve):
        cached.cache_clear()


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    forget()
    yield
    forget()


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(choice, "_why_no_gpu", lambda: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)


@NO_GPU
@pytest.mark.parametrize("name", ["cuda", "cuda:1"])
def test_an_absent_gpu_is_refused_with_the_reason(name):
    assert choice.resolve_device("auto") == torch.device("cpu")
    with pytest.raises(InputError, match=f"{name} device is not available: .*no CUDA"):
        choice.resolve_device(name)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:x", ""])
def test_an_unknown_device_lists_the_known_ones(name):
    with pytest.raises(InputError, match="choose auto, cpu, cuda"):
        choice.resolve_device(name)


def test_a_gpu_gets_its_number(two_gpus):
    names = ["auto", "cuda", "cuda:0", "cpu"]
    assert [str(choice.resolve_device(name)) for name in names] == ["cuda:1"] * 2 + names[2:]
    with pytest.raises(InputError, match="the last one is cuda:1"):
        choice.resolve_device("cuda:2")


@NO_GPU
@pytest.mark.parametrize("name", ["triton", "cuda"])
def test_an_absent_back_end_is_refused_with_the_reason(name):
    assert "no CUDA" in choice.availability()[name]
    with pytest.raises(InputError, match=f"{name} back end is not available"), use_backend(name):
        pass


def test_the_reason_that_the_build_left_is_passed_on(monkeypatch, tmp_path):
    (tmp_path / "cuda").mkdir()
    (tmp_path / "cuda" / "not_built.txt").write_text("nvcc was too old")
    monkeypatch.setattr(importlib.resources, "files", lambda package: tmp_path)
    monkeypatch.setitem(sys.modules, "tougda_kernels._cuda", None)
    assert "was not built (nvcc was too old)" in choice._why_absent("cuda")


def test_installed_triton_kernels_that_differ_from_the_checkout_are_refused(monkeypatch, tmp_path):
    shutil.copytree(ROOT / "csrc" / "triton", tmp_path / "triton")
    monkeypatch.setattr(importlib.resources, "files", lambda package: tmp_path)
    check_triton_sources()
    (tmp_path / "triton" / "weigh.py").write_text("")
    with pytest.raises(RuntimeError, match="pip install"):
        check_triton_sources()


def offer(monkeypatch, serves, **launchers):
    for name, each in launchers.items():
        monkeypatch.setitem(choice._BACKENDS, name, (serves, lambda each=each: GpuBackend(each)))


def test_triton_is_the_default_on_a_gpu_and_cuda_comes_next(monkeypatch):
    offer(monkeypatch, "cuda", triton="sound", cuda="sound")
    monkeypatch.setattr(choice, "find_fault", lambda backend, device: None)
    assert backend_name("cuda:0") == "triton"
    broken = choice._load("triton")
    monkeypatch.setattr(choice, "find_fault", lambda backend, _: "broken" * (backend is broken))
    with pytest.warns(UserWarning, match=r"triton kernels \(broken\), so the cuda back end runs"):
        assert backend_name("cuda:1") == "cuda"


def test_a_gpu_back_end_refuses_tensors_on_the_cpu(monkeypatch):
    offer(monkeypatch, "cuda", cuda=reference)
    with use_backend("cuda"), pytest.raises(InputError, match="cannot run on the cpu device"):
        propagate(torch.ones(3, 2), CYCLE)


def refuse(output):
    raise OSError("no kernel image")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda output: output.mul_(1.01), "disagrees with the reference"),
        (lambda output: output.fill_(torch.nan), "disagrees with the reference"),
        (refuse, "raised OSError: no kernel image"),
    ],
)
@pytest.mark.parametrize(
    "kernel",
    [
        *["weigh", "weigh_backward", "aggregate", "epilogue_backward"],
        *["segment_reduce", "segment_reduce_backward"],
    ],
)
def test_a_faulty_kernel_is_named_once_and_the_reference_runs(monkeypatch, kernel, spoil, message):
    def run(name, call, *outputs):
        getattr(reference, name)(call, *outputs)
        if name == kernel:
            spoil(outputs[0])

    offer(monkeypatch, "cpu", cuda=Forwarding(run))
    with use_backend("cuda"), pytest.warns(UserWarning, match=f"{kernel} {message}") as caught:
        results = [propagate(torch.ones(3, 2), CYCLE, torch.ones(3)) for _ in range(2)]
        assert backend_name() == "reference"
    torch.testing.assert_close(results, [torch.ones(3, 2)] * 2)
    assert len(caught) == 1


def test_the_self_check_draws_nothing_from_torch(monkeypatch):
    offer(monkeypatch, "cpu", cuda=reference)
    before = torch.get_rng_state()
    with use_backend("cuda"):
        assert backend_name() == "cuda"
    assert torch.equal(torch.get_rng_state(), before)


@NO_GPU
@NEEDS_TRITON
def test_the_interpreter_lets_triton_run_on_the_cpu_when_asked(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert backend_name() != "triton"
    with use_backend("triton"):
        torch.testing.assert_close(propagate(torch.ones(3, 2), CYCLE), torch.ones(3, 2))
        assert backend_name() == "triton"

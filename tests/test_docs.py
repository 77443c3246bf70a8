"""Every link leads somewhere, and every code sample runs."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
import torch.distributed.run

from tougda_fast import Graph, cli, ops
from tougda_fast.cli import study
from tougda_fast.data import Benchmark
from tougda_fast.reports import embeddings
from tougda_fast.study.domains import load_domains
from tougda_fast.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("bench/*.md")])]
_SAMPLE = re.compile(r"^```(\w*)\n(.*?)^```|^    (tougda [^\n]*)", re.DOTALL | re.MULTILINE)


def samples(page):
    """Each is Python or shell. Blocks in any other language are output or data."""
    found = _SAMPLE.findall(page.read_text("utf-8"))
    return [(kind, block or line) for kind, block, line in found if kind in ("", "sh", "python")]


# tests/cli/test_main.py runs the tutorial at full length.
SAMPLED = [page for page in PAGES if samples(page) and page.name != "tutorial.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        file = page.parent / name if name else page
        assert file.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_examples_in_docstrings_have_the_heading_that_the_manual_sets_as_code():
    """It is `Examples:`. Under the singular, the lines run together as a quotation."""
    sources = ROOT.glob("tougda_fast/**/*.py")
    assert not [file for file in sources if re.search(r"Example:\s+>>>", file.read_text("utf-8"))]


def readers_own():
    """What the samples take to be at hand."""
    edge_index = torch.tensor([[0, 1, 2, 6, 7], [1, 2, 4, 7, 11]])
    senders, receivers = edge_index
    x = h = src = torch.randn(12, 64)
    y, num_nodes, indptr = None, 12, torch.tensor([0, 5, 12])
    graph = Graph.from_edge_index(edge_index, num_nodes)
    score_dst, score_src = torch.randn(2, 12)
    adjacency = matrix = sp.csr_array((np.ones(5), edge_index.numpy()), (12, 12))
    weight, bias, task_loss = torch.randn(12, 4), torch.randn(4), torch.sum
    edges_frame = pd.DataFrame({"source": senders, "target": receivers})
    nodes_frame = pd.DataFrame({"id": range(12), "age": range(12)})
    return locals() | {"ops": ops}


@pytest.fixture
def readers_folder(page, tmp_path, monkeypatch):
    """The examples, the tutorial's files, and a TUDataset archive."""
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    runpy.run_path("examples/write_tutorial_data.py", run_name="__main__")
    if "--label-column plan" not in page.read_text("utf-8"):
        for nodes in Path().glob("*/nodes.csv"):
            nodes.write_bytes(nodes.read_bytes().replace(b"plan", b"label", 1))
    for archive in Path(os.environ.get("TOUGDA_DATA", "")).glob("tu/MUTAG.zip"):
        Path("data").mkdir()
        shutil.copy(archive, "data/PROTEINS.zip")


@pytest.fixture
def shortened(monkeypatch):
    """One epoch a stage, a part of each benchmark, and one seed and one target a study."""
    prepare, load, run_study = Trainer._preprocess, Benchmark.load, study.run_study

    def part(benchmark, *arguments):
        if not os.environ.get("TOUGDA_DATA"):
            pytest.skip("needs the benchmark files: set TOUGDA_DATA")
        whole = load(benchmark, *arguments)
        return whole.subset(np.arange(0, whole.num_samples, -(-whole.num_samples // 150)))

    def one_target(suite, out, methods, runs, targets, **options):
        names = list(load_domains(suite, options["reading"]))
        return run_study(suite, out, methods, 1, targets=targets or names[-1:], **options)

    def briefly(trainer):
        *prepared, setup = prepare(trainer)
        brief = replace(
            setup.settings, epochs=1, pretrain_epochs=1, cluster_epochs=1, distil_epochs=1
        )
        return *prepared, setup._replace(settings=brief)

    monkeypatch.setattr(Trainer, "_preprocess", briefly)
    monkeypatch.setattr(study, "run_study", one_target)
    monkeypatch.setattr(Benchmark, "load", part)
    monkeypatch.setattr(embeddings, "tsne", lambda points: points[:, :2])


def run_tougda(arguments, capsys):
    if "cuda" in arguments and not torch.cuda.is_available():
        with pytest.raises(SystemExit):
            cli.main(arguments)
        assert "is not available" in capsys.readouterr().err  # and not a flag that is unknown
    else:
        cli.main(arguments)


def run_command(words, capsys):
    """test_install.py runs the installs. Of a benchmark, only the flags are tried."""
    match words:
        case ["tougda", *arguments]:
            run_tougda(arguments, capsys)
        case ["python", "-m", "tougda_fast.train", *arguments]:
            run_tougda(["train", *arguments], capsys)
        case ["torchrun", *arguments]:  # test_distributed.py runs the launcher
            start = arguments.index("-m")
            torch.distributed.run.parse_args(arguments)
            run_command(["python", *arguments[start:]], capsys)
        case ["python", "-m", module, *arguments] if module.startswith("bench."):
            usage = output("-m", module, "--help")
            assert all(word in usage for word in arguments if word.startswith("--"))
        case ["pytest", path, *arguments] if path.startswith("bench/"):
            output("-m", "pytest", ROOT / path, *arguments, "--collect-only")
        case ["python", script] if script.startswith("examples/"):
            runpy.run_path(script, run_name="__main__")
        case [] | ["pytest"] | ["pip", "install", *_] | ["export", _]:
            pass
        case _:
            pytest.fail(f"this test cannot run `{shlex.join(words)}` yet")


def output(*arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", SAMPLED, ids=lambda page: page.name)
def test_every_sample_runs(page, readers_folder, shortened, capsys):
    names = {}
    for language, sample in samples(page):
        if language == "python":
            names |= readers_own()
            exec(sample, names)
            continue
        for command in re.split(r"\n|&&", sample.replace("\\\n", "")):
            run_command(shlex.split(command, comments=True), capsys)

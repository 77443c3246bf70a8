"""Each way of installing gives a working library, with its kernels wherever there is a compiler."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses POSIX paths")]
ROOT = Path(__file__).parents[1]
SOURCES = "pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "csrc", "tougda_fast"


def run(*command, cwd, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    folder.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "__pycache__")
            )
        else:
            shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def python(tmp_path):
    """A new environment that sees every installed package but ours."""
    venv.create(tmp_path / "environment", symlinks=True)
    (packages,) = (tmp_path / "environment").glob("lib/python*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "tougda" not in entry.name and entry.name != "__pycache__":
            (packages / entry.name).symlink_to(entry)
    return tmp_path / "environment" / "bin" / "python"


def install(python, *arguments, cwd, **variables):
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-cache-dir",
        "--no-build-isolation",
        *arguments,
        cwd=cwd,
        **variables,
    )


def train(python, cwd):
    done = run(
        python, "-m", "tougda_fast.train", "--epochs", "2", "--device", "cpu", "--json", cwd=cwd
    )
    return json.loads(done.stdout)["backend"], done.stderr


def test_a_plain_install_serves_the_checkout_that_shadows_it_until_that_changes(python, checkout):
    install(python, ".", cwd=checkout)
    assert train(python, checkout)[0] == "cpu"
    with (checkout / "csrc" / "cpu" / "weigh.h").open("a") as header:
        header.write("\n")
    stale = subprocess.run(
        [python, "-m", "tougda_fast.train"], cwd=checkout, capture_output=True, text=True
    )
    assert stale.returncode == 2 and "pip install ." in stale.stderr


def test_a_wheel_built_from_the_sdist_works_anywhere(python, checkout, tmp_path):
    pytest.importorskip("build")
    run(sys.executable, "-m", "build", "--no-isolation", cwd=checkout)
    install(python, *(checkout / "dist").glob("*.whl"), cwd=tmp_path)
    assert train(python, tmp_path)[0] == "cpu"


def test_without_a_compiler_the_install_succeeds_and_says_once_that_it_is_slow(
    python, checkout, tmp_path
):
    install(python, ".", cwd=checkout, CC="no-compiler", CXX="no-compiler")
    backend, messages = train(python, tmp_path)
    assert backend == "reference" and messages.count("cannot use its cpu kernels") == 1

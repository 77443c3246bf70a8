import ast
import re
from pathlib import Path

import pytest
import torch

import tougda_fast
from tougda_fast.backends import dispatch, torch_internals

PRIVATE = re.compile(r"^torch\.(.*\.)?_(?!_)|\._(version|base|indices|values|nnz)\(\)$|\._version$")


def private_names(code):
    """What the code imports or reaches in torch, or on a tensor, that starts with an underscore."""
    names = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute | ast.Call):
            names.append(ast.unparse(node) if _is_dotted(node) else "")
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [prefix + alias.name for alias in node.names]
    return [name for name in names if PRIVATE.search(name)]


def _is_dotted(node):
    if isinstance(node, ast.Call):
        return not node.args and not node.keywords and _is_dotted(node.func)
    return isinstance(node, ast.Name) or (
        isinstance(node, ast.Attribute) and _is_dotted(node.value)
    )


@pytest.mark.parametrize(
    "code",
    ["torch._fused_adam_(x)", "from torch.utils import _pytree", "import torch._C", "x._version"],
)
def test_private_names_are_found(code):
    assert private_names(code)


def test_one_module_alone_uses_private_names_of_torch():
    files = Path(tougda_fast.__file__).parent.rglob("*.py")
    users = [file.name for file in files if private_names(file.read_text(encoding="utf-8"))]
    assert users == ["torch_internals.py"]


def test_plain_calls_skip_the_dispatcher_and_watched_ones_do_not():
    x = torch.ones(1)
    assert dispatch.can_run_directly(x) and not torch_internals.profiler_is_on()
    with torch.overrides.BaseTorchFunctionMode():
        assert not dispatch.can_run_directly(x)
    with torch.profiler.profile():
        assert torch_internals.profiler_is_on()

"""Reads compiled GPU code, with the cuobjdump that Triton ships."""

import re
import subprocess


def dump(path, *options):
    from triton import knobs

    return subprocess.check_output([knobs.nvidia.cuobjdump.path, *options, path], text=True)


def spilled_bytes(path, *options):
    """For each kernel, the local memory that a thread uses, which is where spills go."""
    usage = dump(path, "--dump-resource-usage", *options)
    return [int(a) + int(b) for a, b in re.findall(r"STACK:(\d+) .*LOCAL:(\d+)", usage)]


def read_ptx(ptx):
    return {
        "wide_loads": bool(re.search(r"\bld\.global(\.nc)?\.(v4\.\w32|v2\.\w64)", ptx)),
        "atomics": bool(re.search(r"^\s*(@\S+\s+)?(atom|red)\.", ptx, re.MULTILINE)),
    }

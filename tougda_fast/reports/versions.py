"""The versions that a report and a study's records name."""

import platform
from importlib.metadata import version

from tougda_fast import __version__


def versions() -> dict[str, str]:
    """The version of everything that a result can depend on, by name."""
    return {
        "tougda_fast": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in ("torch", "numpy", "scipy", "scikit-learn")},
        "platform": platform.platform(terse=True),
    }

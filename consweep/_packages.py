"""Makes sure that consweep's packages are its own.

Their names are common ones, and Python and Ray both look in the user's folder first.
"""

import gc
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from consweep._waiting import wait_without_spinning

_ROOT = Path(__file__).resolve().parent.parent
_PACKAGES = ("training", "results", "search_spaces", "orchestration")


def begin_own_process() -> None:
    """For the command and for Ray's workers, but not for a user's program."""
    # At its usual pace the garbage collector takes a fifth of the time of importing torch and Ray.
    gc.set_threshold(50_000)
    claim()


def claim() -> None:
    """Import each package from where consweep is installed, before anything else can."""
    wait_without_spinning()  # They import torch.
    for name in _PACKAGES:
        if name not in sys.modules:
            spec = PathFinder.find_spec(name, [str(_ROOT)])
            assert spec is not None
            assert spec.loader is not None
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        origin = getattr(sys.modules[name], "__file__", None)
        if origin is None or Path(origin).resolve().parent != _ROOT / name:
            raise ImportError(
                f"consweep has a package called '{name}', but this program has already imported "
                f"{origin or 'a folder'} under that name. Rename that one, or use the `consweep` "
                "command."
            )

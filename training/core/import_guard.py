"""Keeps a plug-in's import out of stored sweeps, which may have come from anyone.

A model file names the module of its encoder, so opening one must not find code that came with it.
"""

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path


class UntrustedModule(Exception):
    """Not an ImportError, which the importing code might take for an optional module's absence."""


@contextlib.contextmanager
def importing_outside_sweeps(folders: Sequence[Path]) -> Iterator[None]:
    """Put `folders` first on the import path, and refuse modules that lie in a stored sweep.

    The user trusts a folder by putting it on the path. Being in it is not enough.
    """
    before = sys.path[:]
    named = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    chosen = [entry for entry in before if Path(entry).resolve() != Path.cwd()]
    chosen += [entry for entry in named if Path(entry).is_absolute()]
    guard = _Guard([path for entry in chosen if _stored_sweep_of(path := Path(entry).resolve())])
    sys.path[:] = [entry for entry in [*map(str, folders), *before] if guard.allows(Path(entry))]
    sys.meta_path.insert(0, guard)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.meta_path.remove(guard)
        sys.path[:] = before


class _Guard:
    """Finds nothing itself. It stops `sweep.module`, which the sweep's parent folder reaches."""

    def __init__(self, trusted: list[Path]) -> None:
        self._trusted = trusted

    def allows(self, path: Path) -> bool:
        path = path.resolve()
        return any(map(path.is_relative_to, self._trusted)) or not _stored_sweep_of(path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and not self.allows(Path(spec.origin).parent):
            raise UntrustedModule(
                f"{spec.origin} is in a stored sweep's folder, so it is not imported. If you "
                "trust it, move it into your own project."
            )


def _stored_sweep_of(path: Path) -> Path | None:
    return next(filter(_is_stored_sweep, [path, *path.parents]), None)


def _is_stored_sweep(folder: Path) -> bool:
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(manifest, dict) and {"format_version", "conditions"} <= manifest.keys()

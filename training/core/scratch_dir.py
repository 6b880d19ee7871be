"""Folders in the user's cache that last only for as long as some process holds them."""

import contextlib
import shutil
import uuid
import weakref
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path


class ScratchDir:
    """A reference-counted cache folder. What a killed process leaves is removed by the next."""

    def __init__(self, folder: Path | None = None) -> None:
        """Hold a new folder, or `folder`. On another machine, one of the same name stands in."""
        root = user_cache_path("consweep", ensure_exists=True) / "streamed"
        if folder is None or not folder.is_dir():
            folder = root / (folder.name if folder else uuid.uuid4().hex)
        self.folder = folder
        hold = FileLock(folder / f"{uuid.uuid4().hex}.lock", thread_local=False)
        with _guard(folder.parent):
            folder.mkdir(parents=True, exist_ok=True)
            hold.acquire()
        _clear_unheld(folder.parent)
        weakref.finalize(self, _let_go, hold, folder.parent)


def _guard(root: Path) -> FileLock:
    return FileLock(root.with_suffix(".lock"))


def _let_go(hold: FileLock, root: Path) -> None:
    hold.release()
    # This can run inside any allocation, so it must not wait for a guard that its caller holds.
    with contextlib.suppress(OSError):
        _clear_unheld(root, seconds=1)


def _clear_unheld(root: Path, seconds: float = -1) -> None:
    with _guard(root).acquire(seconds):
        for folder in root.iterdir():
            if not any(map(_is_held, folder.glob("*.lock"))):
                shutil.rmtree(folder, ignore_errors=True)


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True

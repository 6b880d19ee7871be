"""Data at a URI, which is read from a copy in the user's cache folder."""

import hashlib
import os
import posixpath
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

from platformdirs import user_cache_path
from pyarrow import fs

from training.core.atomic_files import atomic_write
from training.core.errors import InputError
from training.core.files import is_hidden

TRANSFERS_AT_ONCE = 16


def is_uri(value: object) -> bool:
    return isinstance(value, str) and "://" in value


def on_this_machine(given: Any) -> Any:
    """Return the path of an up-to-date copy of what a URI names, and anything else as it is."""
    if not is_uri(given):
        return given
    try:
        filesystem, path = _opened(given)
        if isinstance(filesystem, fs.LocalFileSystem):
            return path
        _synchronise(filesystem, path, mirror_path(given))
    except OSError as error:
        raise InputError(f"Cannot read {given}: {error}") from error
    return str(mirror_path(given))


def fetch(folder: str, file: Path) -> None:
    """Copy the file of this name from a folder or a URI, so that it appears whole or not at all."""
    filesystem, path = _opened(folder) if is_uri(folder) else (fs.LocalFileSystem(), folder)
    info = filesystem.get_file_info(f"{path}/{file.name}")
    if not info.is_file:
        raise FileNotFoundError(f"{info.path} is missing.")
    _download(filesystem, info, file)


def mirror_path(uri: str) -> Path:
    """It keeps the last part of the name, which says what a file holds."""
    folder = hashlib.sha256(uri.rstrip("/").encode()).hexdigest()[:16]
    return user_cache_path("consweep") / "data" / folder / Path(_opened(uri)[1]).name


def _opened(uri: str) -> tuple[fs.FileSystem, str]:
    scheme, _, rest = uri.partition("://")
    if scheme not in ("s3", "gs", "file"):
        raise InputError(f"{uri}: data must be on this machine, or at s3:// or gs://.")
    if "@" in rest.partition("/")[0].removeprefix("anonymous@"):
        raise InputError("A URI is recorded with the sweep, so it may not hold credentials.")
    try:
        filesystem, path = fs.FileSystem.from_uri(quote(uri, safe="%:/?&=@"))
    except (ValueError, OSError) as error:
        raise InputError(f"Cannot open {uri}: {error}") from error
    return filesystem, path.rstrip("/")


def _synchronise(filesystem: fs.FileSystem, path: str, mirror: Path) -> None:
    wanted = _files_under(filesystem, path, mirror)
    for file in list(mirror.parent.rglob("*")):
        if file.is_file() and file not in wanted and not is_hidden(file.name):
            file.unlink()
    stale = [file for file, info in wanted.items() if not _is_current(file, info)]
    with ThreadPoolExecutor(TRANSFERS_AT_ONCE) as pool:
        list(pool.map(lambda file: _download(filesystem, wanted[file], file), stale))


def _files_under(filesystem: fs.FileSystem, path: str, mirror: Path) -> dict[Path, fs.FileInfo]:
    info = filesystem.get_file_info(path)
    if info.type == fs.FileType.NotFound:
        raise FileNotFoundError("there is no such file or folder.")
    if info.is_file:
        return {mirror: info}
    infos = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
    parts = ((posixpath.relpath(info.path, path).split("/"), info) for info in infos)
    # ".." counts as hidden too, so no key leads out of the mirror.
    return {
        mirror.joinpath(*names): info
        for names, info in parts
        if info.is_file and not any(map(is_hidden, names))
    }


def _is_current(file: Path, info: fs.FileInfo) -> bool:
    return file.is_file() and (file.stat().st_size, file.stat().st_mtime_ns) == (
        info.size,
        info.mtime_ns,
    )


def _download(filesystem: fs.FileSystem, info: fs.FileInfo, file: Path) -> None:
    with atomic_write(file) as partial:
        fs.copy_files(info.path, partial, source_filesystem=filesystem)
        os.utime(partial, ns=(info.mtime_ns, info.mtime_ns))

"""The files of one sweep, in a folder or at a URI."""

import contextlib
import copy
import io
import json
import os
import posixpath
import shutil
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pyarrow import fs

from results.storage import layout
from results.storage.outages import RetryPolicy
from training.core.atomic_files import PARTIAL_NAME, atomic_write

OUTAGE_SECONDS = 120.0
WORKERS_OUTAGE_SECONDS = 2 * OUTAGE_SECONDS
"""The driver's giving up loses nothing. A worker's would fail its trial."""


class OutputError(ValueError):
    """The place given for a sweep cannot be used. The message says why."""


class Store:
    """Reads and writes whole files by their name under the sweep's root."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        """The URI or absolute path, by which another process can open the same store."""
        self._retrying = RetryPolicy()
        self._unwritten: dict[str, bytes] = {}
        if "://" in self.location:
            if "@" in self.location.split("/")[2].removeprefix("anonymous@"):
                raise OutputError(
                    "A URI is printed and recorded, so it may not hold credentials. Put them in "
                    "the environment, or in the provider's own configuration."
                )
            try:
                scheme, mark, rest = self.location.partition("://")
                uri = scheme + mark + quote(rest, safe="%:/?&=@")  # People write keys with spaces.
                self.filesystem, self._root = fs.FileSystem.from_uri(uri)
            except (ValueError, OSError) as error:
                raise OutputError(f"Cannot open {self.location}: {error}") from error
        else:
            self.location = self._root = Path(location).expanduser().resolve().as_posix()
            self.filesystem = fs.LocalFileSystem()

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def path(self, name: str = "") -> str:
        return posixpath.join(self._root, name).rstrip("/")

    def location_of(self, name: str) -> str:
        """The URI or absolute path of something in the store."""
        if self.is_local:
            return self.path(name)
        base, mark, query = self.location.partition("?")
        return f"{base.rstrip('/')}/{quote(name)}{mark}{query}"

    def wait_out_outages(self, seconds: float = OUTAGE_SECONDS) -> None:
        """Retry failed requests from now on. An earlier failure is more likely a mistake."""
        if not self.is_local:
            self._retrying = RetryPolicy(seconds)

    def exists(self, name: str) -> bool:
        return self._info(name).type != fs.FileType.NotFound or self._newer(name) is not None

    def is_file(self, name: str) -> bool:
        return self._info(name).is_file

    def names(self, folder: str = "") -> list[str]:
        """List what a folder holds, in order, without hidden files."""
        # On gs://, only a recursive listing shows a subfolder that has no marker object.
        found = self._list(folder, recursive=not self.is_local)
        names = {posixpath.relpath(info.path, self.path(folder)).split("/")[0] for info in found}
        return sorted(name for name in names if not name.startswith("."))

    def sizes(self, folder: str) -> dict[str, int]:
        """Of all files under a folder, by their name in the store."""
        files = (info for info in self._list(folder, recursive=True) if info.is_file)
        return {posixpath.relpath(info.path, self.path()): info.size for info in files}

    def read(self, name: str) -> bytes:
        newer = self._newer(name)
        return self._retrying(lambda: self._read(self.path(name))) if newer is None else newer

    def with_files(self, files: dict[str, bytes]) -> "Store":
        """The store as it will read once these files are written."""
        preview = copy.copy(self)
        preview._unwritten = files
        return preview

    def write_together(self, files: dict[str, bytes], last: str) -> None:
        """Write an answer's files so that `read` gives all of them or none, even after a kill."""
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as members:
            for name in sorted(files, key=lambda name: name == last):
                members.writestr(name, files[name])
        self.write(layout.PENDING, archive.getvalue())
        self._put_in_place(zipfile.ZipFile(archive))

    def finish_pending_writes(self) -> None:
        if archive := self._pending():
            self._put_in_place(archive)

    def _put_in_place(self, archive: zipfile.ZipFile) -> None:
        for name in archive.namelist():
            if layout.is_answer_file(name) or name == layout.STATUS:
                self.write(name, archive.read(name))
        self.delete(layout.PENDING)

    def _pending(self) -> zipfile.ZipFile | None:
        try:
            return zipfile.ZipFile(io.BytesIO(self.read(layout.PENDING)))
        except (FileNotFoundError, NotADirectoryError, zipfile.BadZipFile):
            return None

    def _newer(self, name: str) -> bytes | None:
        if name in self._unwritten or not layout.is_answer_file(name):
            return self._unwritten.get(name)
        archive = self._pending()
        return archive.read(name) if archive and name in archive.namelist() else None

    def upload(self, name: str, file: Path) -> None:
        """Copy a file of any size."""
        path, source = self.path(name), file.resolve()
        if self.is_local:
            with atomic_write(Path(path)) as partial:
                shutil.copyfile(source, partial)
        else:
            bucket = self.filesystem
            self._retrying(lambda: fs.copy_files(source, path, destination_filesystem=bucket))

    def write(self, name: str, content: bytes) -> None:
        """Write a file so that a reader sees all of it or none of it."""
        path = self.path(name)
        if self.is_local:
            with atomic_write(Path(path)) as partial:
                partial.write_bytes(content)
        else:  # Object stores publish a file only once it is complete.
            self._retrying(lambda: self._write(path, content))

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except ValueError as error:
            raise self.damaged(name, error) from error

    def damaged(self, name: str, cause: Exception) -> OutputError:
        remedy = "Delete it, and give the same `run` or `submit` again, which rebuilds what it can."
        if name == layout.MANIFEST:
            remedy = (
                "Nothing else says what data the trials saw. Restore it from a copy, or start "
                "again with another --out; the tables can still be read as Parquet."
            )
        reason = "it is empty" if not self._info(name).size else str(cause).rstrip(".")
        return OutputError(f"{self.path(name)} is damaged: {reason}. {remedy}")

    def write_json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value, indent=1).encode())

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._retrying(lambda: self.filesystem.delete_file(self.path(name)))

    def delete_own_files(self, folder: str) -> None:
        """Delete what a sweep has written under `folder`, and the folder if that empties it."""
        names = self.sizes(folder)
        for name in filter(layout.is_own_file, names):
            self.delete(name)
        if all(map(layout.is_own_file, names)) and self.exists(folder) and not self.is_file(folder):
            with contextlib.suppress(FileNotFoundError):
                self._retrying(lambda: self.filesystem.delete_dir(self.path(folder)))

    def delete_partial_files(self) -> None:
        """Remove what a killed process was in the middle of writing."""
        for info in self._list("", recursive=True) if self.is_local else ():
            if PARTIAL_NAME.fullmatch(info.base_name):
                self.filesystem.delete_file(info.path)

    def _list(self, folder: str, *, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path(folder), allow_not_found=True, recursive=recursive)
        found = self._retrying(lambda: self.filesystem.get_file_info(selector))
        return sorted(found, key=lambda info: info.path)

    def _info(self, name: str) -> fs.FileInfo:
        return self._retrying(lambda: self.filesystem.get_file_info(self.path(name)))

    def _read(self, path: str) -> bytes:
        while True:
            # On gs://, `open_input_file` would ask for a generation that may just have gone.
            with self.filesystem.open_input_stream(path, compression=None) as file:
                try:
                    content = file.read()
                except OSError:  # A bucket gives a plain error for a file that has just gone.
                    if self.filesystem.get_file_info(path).type == fs.FileType.NotFound:
                        raise FileNotFoundError(path) from None
                    raise
            # A bucket is asked for the size first, so a file that grows just then is cut short.
            if self.is_local or self.filesystem.get_file_info(path).size == len(content):
                return content

    def _write(self, path: str, content: bytes) -> None:
        with self.filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)

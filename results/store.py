"""The files of one sweep, in a folder or at a URI."""

import contextlib
import json
import os
import posixpath
import uuid
from pathlib import Path
from typing import Any

from pyarrow import fs

PARTIAL_SUFFIX = ".partial"


class OutputError(ValueError):
    """The place given for a sweep cannot be used. The message says why."""


class Store:
    """Reads and writes whole files by their name under the sweep's root."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        """The URI or absolute path, by which another process can open the same store."""
        if "://" in self.location:
            try:
                self.filesystem, self._root = fs.FileSystem.from_uri(self.location)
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

    def exists(self, name: str) -> bool:
        return self.filesystem.get_file_info(self.path(name)).type != fs.FileType.NotFound

    def is_file(self, name: str) -> bool:
        return self.filesystem.get_file_info(self.path(name)).is_file

    def names(self, folder: str = "") -> list[str]:
        """List what a folder holds, in order, without hidden files."""
        return [info.base_name for info in self._list(folder) if not info.base_name.startswith(".")]

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(self.path(name), compression=None) as stream:
            return stream.read()

    def write(self, name: str, content: bytes) -> None:
        """Write a file so that a reader sees all of it or none of it."""
        path = self.path(name)
        if not self.is_local:
            self._write(path, content)  # Object stores publish a file only once it is complete.
            return
        folder = posixpath.dirname(path)
        self.filesystem.create_dir(folder)
        # Parquet readers pass over names that start with a dot.
        partial = f"{folder}/.{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
        self._write(partial, content)
        self.filesystem.move(partial, path)

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except ValueError as error:
            raise OutputError(f"{self.path(name)} is damaged: {error}") from error

    def write_json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value, indent=1).encode())

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))

    def delete_folder(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path(name))

    def delete_partial_files(self) -> None:
        """Remove what a killed process was in the middle of writing."""
        for info in self._list("", recursive=True):
            if info.base_name.startswith(".") and info.base_name.endswith(PARTIAL_SUFFIX):
                self.filesystem.delete_file(info.path)

    def _list(self, folder: str, *, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path(folder), allow_not_found=True, recursive=recursive)
        return sorted(self.filesystem.get_file_info(selector), key=lambda info: info.path)

    def _write(self, path: str, content: bytes) -> None:
        with self.filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)

"""Users' own classes and functions, which a sweep names as `module:name`."""

import contextlib
import hashlib
import importlib
import inspect
import linecache
import re
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import TypeVar

from training.core.errors import InputError, near_miss
from training.core.import_guard import UntrustedModule, importing_outside_sweeps

Base = TypeVar("Base")

_REFERENCE = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
_OWN_ROOT = Path(__file__).resolve().parents[2]
_OWN_PACKAGES = ("consweep", "orchestration", "results", "search_spaces", "training")

_folders: list[Path] = []
_sources: dict[str, dict[str, bytes]] = {}
_received: dict[str, object] = {}


class PluginNotFound(InputError):
    """The module is neither installed nor in a folder where plug-ins are looked for."""


def is_reference(name: str) -> bool:
    return bool(_REFERENCE.fullmatch(name))


@contextlib.contextmanager
def looking_in(folder: Path) -> Iterator[None]:
    """Let plug-ins be found in `folder`, as well as in the working folder."""
    _folders.append(folder.resolve())
    try:
        yield
    finally:
        _folders.pop()


def load_object(reference: str) -> object:
    found: object = _received.get(reference)
    if found is None:
        module_name, _, path = reference.partition(":")
        module = _imported(module_name, reference)
        found = reduce(lambda holder, name: getattr(holder, name, None), path.split("."), module)
        if found is None:
            raise InputError(
                f"{reference}: {module_name} has no '{path}'.{near_miss(path, dir(module))}"
            )
    return found


def load_plugin(reference: str, base: type[Base]) -> type[Base]:
    found = load_object(reference)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{reference} must be a subclass of {base.__name__}.")
    return found


def check_is_own_function(reference: str, found: object) -> None:
    """A sweep file gives a function its arguments, so it may not name one such as `os.system`."""
    if not inspect.isfunction(found) or not is_users_file(found.__code__.co_filename):
        raise InputError(
            f"{reference} must be a function of your own. To use a library's, call it from one."
        )


def is_users_file(name: str) -> bool:
    """Whether code is neither consweep's, nor a library's, nor made up as Python runs."""
    libraries = [Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "purelib")]
    libraries += [_OWN_ROOT / package for package in _OWN_PACKAGES]
    file = Path(name).resolve()
    is_installed = "site-packages" in file.parts or any(map(file.is_relative_to, libraries))
    is_generated = name.startswith(("<frozen", "<eval_with_key")) or file.suffix in (".pyx", ".pxi")
    return not (is_installed or is_generated)


@dataclass(frozen=True)
class Plugins:
    """What a worker on any machine needs in order to load a sweep's plug-ins."""

    references: tuple[str, ...]
    files: dict[str, bytes]
    """The modules that are not installed, by relative path, as they were when imported."""

    from_script: dict[str, object]
    """Of a script or notebook. No other process can import them, so they are pickled."""

    @classmethod
    def of(cls, references: Iterable[str]) -> "Plugins":
        references = tuple(references)
        modules = {reference.partition(":")[0] for reference in references}
        # A helper that two plug-ins share is noted only for the one that imported it first.
        noted = _sources.values() if modules & _sources.keys() else ()
        files = {name: text for files in noted for name, text in files.items()}
        in_script = [reference for reference in references if reference.startswith("__main__:")]
        return cls(references, files, {name: load_object(name) for name in in_script})

    @property
    def fingerprint(self) -> str | None:
        """Of the modules that the sweep names."""
        modules = {reference.partition(":")[0].replace(".", "/") for reference in self.references}
        paths = [
            module + ending for module in sorted(modules) for ending in (".py", "/__init__.py")
        ]
        texts = [self.files[path] for path in paths if path in self.files]
        return hashlib.sha256(b"".join(texts)).hexdigest()[:16] if texts else None

    def install(self) -> None:
        """Load them into this process."""
        _received.update(self.from_script)
        with tempfile.TemporaryDirectory(prefix="consweep-") as folder, looking_in(Path(folder)):
            for name, text in self.files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(text)
                # The folder goes, and a traceback should still show the lines.
                path = str(Path(folder, name).resolve())
                lines = text.decode(errors="replace").splitlines(keepends=True)
                linecache.cache[path] = (len(text), None, lines, path)
            for reference in self.references:
                load_object(reference)


def _imported(module_name: str, reference: str) -> object:
    if module_name in _sources and module_name in sys.modules:
        return sys.modules[module_name]
    if module_name.endswith(".__main__"):
        raise InputError(f"{reference}: importing {module_name} would run it as a program.")
    folders = [*_folders, Path.cwd()]
    modules_before = set(sys.modules)
    try:
        with importing_outside_sweeps(folders):
            module = importlib.import_module(module_name)
    except UntrustedModule as error:
        raise InputError(f"{reference}: {error}") from None
    except Exception as error:
        raise _not_imported(reference, error) from error
    if module_name not in _sources and module_name != "__main__":
        names = {module_name, *(set(sys.modules) - modules_before)}
        _sources[module_name] = dict(_source_files(names, folders))
    return module


def _not_imported(reference: str, error: Exception) -> InputError:
    module_name = reference.partition(":")[0]
    if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
        return PluginNotFound(
            f"{reference}: there is no module '{module_name}' beside the sweep file, in the "
            "working folder, or installed. Nothing is imported from a stored sweep's folder "
            "unless PYTHONPATH names it."
        )
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if isinstance(error, SyntaxError) else f" ({last.filename}, line {last.lineno})"
    return InputError(f"{reference}: importing it raised {type(error).__name__}: {error}{where}")


def _source_files(modules: Iterable[str], folders: list[Path]) -> Iterator[tuple[str, bytes]]:
    for name in sorted(modules):
        file = Path(getattr(sys.modules[name], "__file__", None) or "").resolve()
        is_local = any(map(file.is_relative_to, folders))
        if file.suffix == ".py" and is_local and is_users_file(str(file)):
            ending = "/__init__.py" if file.stem == "__init__" else ".py"
            yield name.replace(".", "/") + ending, file.read_bytes()

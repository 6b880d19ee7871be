"""Keeps `--out` from replacing anything but what the same command wrote there before."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from platformdirs import user_cache_path
from ruamel.yaml import YAML, YAMLError

from results.storage import layout
from results.storage.store import Store
from results.tables.schemas import KEYS
from training.core.atomic_files import atomic_write
from training.core.errors import InputError


@contextlib.contextmanager
def guarded_output(
    file: str,
    command: str,
    sweeps: Iterable[str],
    is_own: Callable[[bytes], bool] = lambda content: False,
) -> Iterator[None]:
    """Check `file` before the body writes it, and then note what it holds in the cache folder.

    `is_own` recognises the command's output where there is no note, as on another machine.
    """
    target, stores = Store(file), [Store(sweep) for sweep in sweeps]
    name = hashlib.sha256(target.path().encode()).hexdigest()[:32]
    note = user_cache_path("consweep") / "outputs" / name
    check_is_outside_sweeps(file, stores, allowed=layout.REPORT if command == "report" else None)
    if target.exists(""):
        if not target.is_file("") or any(target.path() in _inputs_of(store) for store in stores):
            raise InputError(f"--out {file} would replace the sweep's data. Choose another name.")
        content = target.read("")
        is_unchanged = note.exists() and note.read_text() == _mark(command, content)
        if not is_unchanged and (not is_own(content) or (note.exists() and command != "report")):
            raise InputError(
                f"--out {file} exists, and `consweep {command}` did not write it as it is now. "
                "Choose another name, or delete it first."
            )
    yield
    with contextlib.suppress(OSError), atomic_write(note) as partial:
        partial.write_text(_mark(command, target.read("")))


def check_is_outside_sweeps(file: str, sweeps: list[Store], allowed: str | None = None) -> None:
    """A new file in a table's folder would be read as part of that table."""
    target = Store(file)
    roots = [store.path() for store in sweeps]
    if target.is_local:
        folders = Path(target.path()).parents
        is_sweep = (all((f / n).exists() for n in (layout.MANIFEST, "trials")) for f in folders)
        roots += [
            folder.as_posix() for folder, is_one in zip(folders, is_sweep, strict=True) if is_one
        ]
    for root in (root for root in roots if target.path().startswith(f"{root}/")):
        top = target.path().removeprefix(f"{root}/").split("/")[0]
        if top != allowed and top in (*KEYS, *layout.TOP_NAMES):
            raise InputError(f"--out {file} belongs to the sweep in {root}. Choose another name.")


def _mark(command: str, content: bytes) -> str:
    return f"{command} {hashlib.sha256(content).hexdigest()}"


def _inputs_of(sweep: Store) -> set[str]:
    """Where the paths in its file may lead: from here, or from the folders that hold the sweep."""
    try:
        document = YAML(typ="safe").load(sweep.read(layout.SWEEP_FILE)) or {}
    except (OSError, YAMLError):
        return set()
    names = list(_texts_in([document.get("data"), (document.get("grid") or {}).get("data")]))
    bases = [Path(), *(list(Path(sweep.path()).parents)[:2] if sweep.is_local else ())]
    local = [Path(name).expanduser() for name in names if "://" not in name and len(name) < 250]
    paths = {(base / path).resolve().as_posix() for base in bases for path in local}
    return paths | {name.partition("://")[2].partition("?")[0] for name in names}


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key != "earlier"]
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value

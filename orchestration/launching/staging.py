"""Gets a sweep ready to run elsewhere: data and models into the store, code into a folder."""

import hashlib
import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestration.inputs.opening import open_training_data
from orchestration.inputs.structured import request_of
from orchestration.progress import ProgressCallback
from results.storage import layout
from results.storage.store import Store
from search_spaces.documents import Document, to_yaml
from search_spaces.loading import change_paths
from search_spaces.schema import DataSection
from search_spaces.sweep import Sweep
from training.core.errors import InputError
from training.core.files import IMAGE_SUFFIXES, exists
from training.core.remote import TRANSFERS_AT_ONCE, is_uri
from training.data.readers.folders import visible_files
from training.networks.hub import STAGED_MODELS


def check_local_data(sweep: Sweep) -> None:
    """Find here what would otherwise be found only after the upload."""
    for cell in {cell.data.model_dump_json(): cell for cell in sweep.conditions}.values():
        data = cell.data
        if all(_local("path", path) for path in data.path) and not is_uri(data.labels):
            if structure := cell.task.structure:
                _check_annotations_travel(data)
                if all(_local("path", path) for path in data.all_paths):
                    structure.read(request_of(data, cell.task))
            else:
                _check_reads(data)


def _check_annotations_travel(data: DataSection) -> None:
    if any(Path(path).is_file() for path in data.all_paths):
        raise InputError(
            "The images would not travel with a file of annotations. Give their folder as the "
            "data, and the file as its labels."
        )
    labels = filter(None, (data.labels, data.validation_labels, data.test_labels))
    if any(Path(path).is_dir() for path in labels):
        raise InputError("A folder of labels does not travel. Put it inside the data's folder.")


def _check_reads(data: DataSection) -> None:
    source, first = open_training_data(data.path, data).whole, Path(data.path[0]).expanduser()
    is_table = first.is_file() and first.suffix.lower() not in IMAGE_SUFFIXES
    if is_table and source.images and isinstance(next(source.images()), Path):
        raise InputError(
            f"{first} lists images that would not travel with it. Give their folder as --data, "
            "and this table as --labels."
        )


def pack(sweep: Sweep, store: Store, folder: Path, callback: ProgressCallback) -> str:
    """Fill `folder` with what the job runs in, and return the name of the sweep file there."""
    document = sweep.resolved_document()
    _stage_data(document, store, callback)
    for name, text in sweep.plugins.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    file = f"./{sweep.name}.yaml"
    (folder / file).write_text(to_yaml(document), encoding="utf-8")
    return file


def stage_models(sweep: Sweep, store: Store, callback: ProgressCallback) -> dict[str, str]:
    """Upload each local model folder. Return the environment by which the job finds them.

    The `encoder` setting keeps its value, which is part of the sweep's identity.
    """
    spaces = (space for cell in sweep.conditions for space in cell.spaces.values())
    names = {name for space in spaces for name in space.values_of("encoder") if "/" in name}
    locations = {
        name: _upload({path}, store, callback, "model")[path]
        for name in sorted(names)
        if (path := _local("encoder", name)) and path.is_dir()
    }
    return {STAGED_MODELS: json.dumps(locations)}


def _local(key: str, value: str) -> Path | None:
    """What is not here, such as a URI or a mount that only the cluster has, stays as it is."""
    path = Path(os.path.abspath(os.path.expanduser(value)))  # noqa: PTH100, PTH111 (keeps links)
    is_here = bool(value) and not is_uri(value) and exists(path)
    return path if is_here and (path.is_file() or not key.endswith(("labels", "hints"))) else None


def _stage_data(document: Document, store: Store, callback: ProgressCallback) -> None:
    paths: set[Path] = set()

    def noted(key: str, value: str) -> str:
        paths.update(filter(None, [_local(key, value)]))
        return value

    change_paths(document, noted)
    locations = _upload(paths, store, callback, "data") if paths else {}

    def staged(key: str, value: str) -> str:
        return locations[path] if (path := _local(key, value)) else value

    change_paths(document, staged)


def _upload(
    paths: set[Path], store: Store, callback: ProgressCallback, what: str
) -> dict[Path, str]:
    """Send the files that the store lacks, and return where each path now is."""
    root = Path(os.path.commonpath([path.parent for path in paths]))
    files = {file for path in paths for file in (visible_files(path) if path.is_dir() else [path])}
    place = f"{layout.STAGED}/{_fingerprint(files, root)}"

    def name_of(path: Path) -> str:
        return f"{place}/{path.relative_to(root).as_posix()}"

    sizes = store.sizes(place)
    missing = [file for file in files if sizes.get(name_of(file)) != file.stat().st_size]
    with ThreadPoolExecutor(TRANSFERS_AT_ONCE) as pool:
        uploads = pool.map(lambda file: store.upload(name_of(file), file), missing)
        for done, _ in enumerate(uploads, start=1):
            callback.working(f"Uploading the {what}'s files", done, len(missing))
    return {path: store.location_of(name_of(path)) for path in paths}


def _fingerprint(files: Iterable[Path], root: Path) -> str:
    """Changed data goes to a new place, so that it cannot replace what the sweep began with."""
    facts = [(f.relative_to(root), f.stat().st_size, f.stat().st_mtime_ns) for f in sorted(files)]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:8]

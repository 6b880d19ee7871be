"""The one way into data, for running a sweep, inspecting and predicting."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from training.core import files
from training.core.errors import InputError, listing, near_miss
from training.core.remote import is_uri, on_this_machine
from training.data.joining import join_views
from training.data.limits import check_views
from training.data.names import clean_name, is_part
from training.data.options import ReadOptions
from training.data.readers.array_source import array_source, one_per_sample
from training.data.readers.builtin import BUILTIN_NAMES, builtin_name, builtin_source
from training.data.readers.folders import Folder, image_files_source, is_ids_file, is_labels_file
from training.data.readers.formats import Content, format_of, read_file
from training.data.readers.labels import Labels
from training.data.readers.named_matrices import NamedMatrix
from training.data.readers.objects import read_object
from training.data.source import Request, Source
from training.data.tables.grid import Grid
from training.data.tables.opening import opened_table
from training.data.tables.parts import are_parts, joined_parts
from training.data.tables.shared_columns import with_shared_keys
from training.data.tables.table import Table
from training.data.tables.table_source import table_source


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_available(path: str) -> bool:
    return is_uri(path) or files.exists(files.expanded(path)) or builtin_name(path) is not None


def as_inputs(data: Any) -> list[Any]:
    """A list of paths, tables or matrices is several inputs. A list of rows is one."""
    if isinstance(data, list | tuple) and all(
        is_path(item) or len(getattr(item, "shape", ())) >= 2 for item in data
    ):
        return list(data)
    return [data]


def open_source(inputs: Sequence[Any], request: Request, labels: Any = None) -> Source:
    """Open paths or Python objects, which are views of the same samples if there are several."""
    if not inputs:
        raise InputError("No data was given.")
    inputs, options = list(map(on_this_machine, inputs)), request.options
    if not request.for_prediction:
        options = options.model_copy(update={"labels": on_this_machine(options.labels)})
    schema = request.schema.with_options(options)
    opened = _Opened(replace(request, options=options, schema=schema))
    if all(is_path(item) and _is_image(Path(item)) for item in inputs):
        paths = [Path(item).absolute() for item in inputs]
        opened.add_images(Path(os.path.commonpath([path.parent for path in paths])), paths)
    else:
        for position, item in enumerate(inputs, start=1):
            if is_path(item):
                opened.add_path(os.fspath(item), is_alone=len(inputs) == 1)
            else:
                check_views(len(inputs))
                name = "data" if len(inputs) == 1 else f"view {position}"
                opened.add(name, read_object(name, item))
    if not opened.views:
        raise InputError(f"{listing(inputs)}: these are all named like labels. Give the data too.")
    source = opened.source()
    if not request.for_prediction:
        _add_labels(source, opened.request, labels, opened.labels_file)
    return source


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in files.IMAGE_SUFFIXES and files.exists(path) and path.is_file()


@dataclass
class _Opened:
    """Gathers the inputs. A table's schema waits until all of its parts are there."""

    request: Request
    views: list[Source | list[Table]] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    labels_file: Path | None = None
    ids_file: Path | None = None
    notes: list[str] = field(default_factory=list)
    is_one_split: bool = False

    def add_path(self, given: str, *, is_alone: bool) -> None:
        path = files.expanded(given)
        if not given or not files.exists(path):
            if not (name := builtin_name(given)):
                beside = list(path.parent.glob("*")) if files.exists(path.parent) else []
                hint = near_miss(path, [*beside, *BUILTIN_NAMES])
                raise InputError(f"There is no file or folder '{given}'.{hint}")
            self.views.append(builtin_source(name, self.request))
        elif path.is_dir():
            self._add_folder(Folder.scan(path, self.request.split))
        elif is_labels_file(path) and not is_alone:
            self.labels_file = path
        elif is_ids_file(path) and not is_alone:
            self.ids_file = path
        else:
            self._add_file(path)

    def add_images(self, root: Path, paths: list[Path]) -> None:
        by_folder = self.request.options.labels == "folders"
        self.views.append(image_files_source(root, paths, label_by_folder=by_folder))

    def add(self, name: str, content: Content | Source) -> None:
        if isinstance(content, Grid | Table):
            content = opened_table(content, self.request)
        if isinstance(content, Table):
            self._add_table(content)
        elif isinstance(content, NamedMatrix):
            self.views.append(content.source(name, self.request))
        elif isinstance(content, Source):
            self.views.append(content)
        else:
            is_matlab = files.suffix_of(Path(name)) == ".mat"
            self.views.append(array_source(name, content, self.request, matlab=is_matlab))
        check_views(len(self.views))

    def source(self) -> Source:
        request, schema = self.request, self.request.schema
        sources = [each for each in self.views if isinstance(each, Source)]
        if len(sources) > 1 and all(is_part(source.name) for source in sources):
            raise InputError(
                f"{sources[0].name} and {sources[1].name} are named like parts, but several arrays "
                "are views of the same samples. Stack them into one array, or rename them."
            )
        tables = [joined_parts(each) for each in self.views if isinstance(each, list)]
        options = request.options
        if schema.tables is None and not options.id:
            unused = filter(None, [options.labels, request.hints, *options.ignore])
            tables = with_shared_keys(tables, list(map(clean_name, unused)))
        made = [
            (v, None) if isinstance(v, Source) else table_source(tables.pop(0), request)
            for v in self.views
        ]
        source = join_views([each for each, _ in made], may_use_position=schema.is_migrated)
        if schema.tables is None:
            schema.tables = [own for _, own in made if own]
        if request.hints and source.hints is not None:
            schema.hint_columns = [*{*schema.hint_columns, clean_name(request.hints)}]
        source.schema, source.is_new = schema, request.is_new
        source.notes += self.notes
        source.is_one_split |= self.is_one_split
        source.honoured.update(key for file in self.files for key in format_of(file).keys)
        source.files = [*self.files, *filter(None, [self.labels_file, self.ids_file])]
        if self.ids_file and source.ids is None:
            arrays = read_file(self.ids_file, request.options)
            assert isinstance(arrays, dict)
            ((name, ids),) = arrays.items()
            source.identify(name, one_per_sample(str(self.ids_file), ids, source.count))
        return source

    def _add_file(self, path: Path) -> None:
        self.add(path.name, read_file(path, self.request.options))
        self.files.append(path)

    def _add_table(self, table: Table) -> None:
        stored = self.request.schema.tables or []
        # A sweep of an older format may have taken files with the same columns as views.
        were_views = len({tuple(each.columns) for each in stored}) < len(stored)
        for parts in (each for each in self.views if isinstance(each, list) and not were_views):
            if are_parts(parts[0], table):
                return parts.append(table)
            if parts[0].named_columns == table.named_columns:
                self.notes.append(
                    f"{parts[0].name} and {table.name} have as many unnamed columns, and are taken "
                    "as views. If they are parts of one table, call them part-1, part-2 and so on."
                )
        return self.views.append([table])

    def _add_folder(self, folder: Folder) -> None:
        self.labels_file = self.labels_file or folder.labels_file
        self.ids_file = self.ids_file or folder.ids_file
        options = self.request.options
        are_images = options.kind == "images" or (
            folder.holds_images and (options.kind == "auto" or not folder.data_files)
        )
        if folder.images and are_images:
            used = folder.images
            self.add_images(folder.path, used)
        else:
            named = [Path(each).resolve() for each in (options.labels, self.request.hints) if each]
            used = [file for file in folder.data_files if file.resolve() not in named]
            for file in used:
                self._add_file(file)
        self.is_one_split |= folder.is_one_split
        self.notes += folder.note_on_unused(used)


def check_keys_are_honoured(source: Source, options: ReadOptions, elsewhere: set[str]) -> None:
    """No key under `data` may pass without effect. Those in `elsewhere` bear on other files."""
    present = [*source.columns, *(name.partition("{")[0] for name in source.columns)]
    given = options.model_dump(exclude_defaults=True, include=set(ReadOptions.model_fields))
    for key in given.keys() & {"id", "ignore", "categories", "numbers", "text"}:
        for name in [given[key]] if key == "id" else given[key]:
            if clean_name(name) not in present:
                raise InputError(
                    f"data.{key}: {source.name} has no column or array '{name}'."
                    f"{near_miss(name, present)}"
                )
    honoured = {"labels", "id", "ignore", *source.honoured, *elsewhere}
    honoured |= {"kind"} if (options.kind == "images") == bool(source.images) else set()
    honoured |= {"samples"} if options.samples == "rows" else set()
    honoured |= {"missing"} if source.labels is not None else set()
    if idle := sorted(key for key in given.keys() - honoured if given[key] != []):
        raise InputError(f"data.{idle[0]} has no effect on {source.name}. Leave it out.")


def _add_labels(source: Source, request: Request, given: Any, found: Path | None) -> None:
    wanted = request.options.labels
    is_inside = wanted is None or wanted == "folders" or clean_name(wanted) in source.columns
    path = files.expanded(wanted) if wanted else found
    if given is not None:
        source.labels, _ = Labels.of_object(given, source).joined_to(source)
        source.labels_from = "Python"
    elif is_inside and source.labels is not None:
        if wanted != "folders":
            source.labels = source.schema.missing.among_labels(source.labels)
    elif path and files.exists(path) and not path.is_dir():
        source.labels, _ = Labels.of_file(path, source, request.options).joined_to(source)
        source.labels_from = f"the file {path.name}"
    elif wanted == "folders":
        raise InputError(f"--labels folders needs a folder of images, and {source.name} is none.")
    elif wanted and request.is_held_out:
        source.notes.append(f"{source.name} has no '{wanted}', so it is taken as unlabelled.")
    elif wanted:
        known = f" Its columns: {listing(source.columns)}." if source.columns else ""
        raise InputError(
            f"labels: '{wanted}' is not a file, and not a column or array of {source.name}."
            f"{near_miss(wanted, [*source.columns, 'folders'])}{known}"
        )

"""The parts of the command line that Typer has no form for."""

from collections.abc import Iterable, Sequence
from typing import Any

from search_spaces.documents import parse_yaml
from search_spaces.schema import DataSection
from search_spaces.section import validated
from training.core.errors import InputError
from training.data.options import ReadOptions


def with_lists_spelt_out(arguments: Sequence[str]) -> list[str]:
    """Turn `--data a b` into `--data a --data b`, which is what a shell's `*` calls for."""
    spelt: list[str] = []
    option = None
    for argument in arguments:
        if argument.startswith("-"):
            option = argument.partition("=")[0]
        elif spelt[-1:] != [option] and (
            option in ("--data", "--test") or (option == "--set" and "=" in argument)
        ):
            spelt.append(option)
        elif spelt[-1:] != [option]:
            option = None
        spelt.append(argument)
    return spelt


def parsed_overrides(assignments: Iterable[str] | None) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write it as key=value, such as epochs=5.")
        # As YAML, a lone delimiter or marker such as , | or ? would be broken syntax.
        is_mark = len(value) == 1 and not value.isalnum()
        overrides[key.strip()] = value if is_mark else parse_yaml(value, f"--set {key}")
    return overrides


def parsed_values(assignment: str) -> tuple[str, list[Any]]:
    setting, _, values = assignment.partition("=")
    if not setting.strip() or not values.strip():
        raise InputError(f"'{assignment}' should be a setting and its values, as in epochs=10,20.")
    return setting.strip(), [parse_yaml(value, setting) for value in values.strip("[]").split(",")]


def data_section(paths: Sequence[str], assignments: Iterable[str] | None) -> DataSection:
    """Check `--set data.KEY=...` for a command that has no sweep."""
    values: dict[str, Any] = {}
    for key, value in parsed_overrides(assignments).items():
        name, _, group = key.removeprefix("data.").partition(".")
        values[name] = {**values.get(name, {}), group: value} if group else value
    return validated(DataSection, {**values, "path": list(paths)}, "data")


def read_options(paths: Sequence[str], assignments: Iterable[str] | None) -> dict[str, Any]:
    """The keys that are set, for a command that gives new data to a model."""
    options = data_section(paths, assignments).model_dump(exclude_unset=True, exclude={"path"})
    if idle := sorted(options.keys() - ReadOptions.model_fields.keys()):
        raise InputError(f"data.{idle[0]} has no effect on a prediction. Leave it out.")
    return options

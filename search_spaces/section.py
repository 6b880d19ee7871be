"""The base of every part of the sweep file, and plain messages for what it rejects."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from training.core.errors import InputError, listing, near_miss

Model = TypeVar("Model", bound=BaseModel)
MAX_VALUE_LENGTH = 60


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """By the names that a sweep file uses. `lambda`, for one, cannot be a name in Python."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def validated(model: type[Model], values: Any, where: str = "") -> Model:
    """Build `model`, or raise InputError with a line for each key that is wrong."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = [explain(problem, model, where) for problem in error.errors()]
        raise InputError("\n".join(lines)) from None


def unknown(key: str, noun: str, given: object, allowed: Any) -> str:
    allowed = list(allowed)
    return (
        f"{key}: unknown {noun} '{given}'.{near_miss(given, allowed)} Allowed: {listing(allowed)}."
    )


def explain(problem: ErrorDetails, model: type[BaseModel], where: str) -> str:
    """Name the key, the value and what is allowed."""
    path = problem["loc"]
    key = ".".join(str(part) for part in (where, *path) if part != "") or "sweep file"
    value = problem["input"]
    if problem["type"] == "extra_forbidden":
        return unknown(key, "key", path[-1], fields_of(_section_at(model, path[:-1])))
    if problem["type"] == "missing":
        return f"{key}: this key is required."
    if problem["type"] == "literal_error":
        named = [part for part in path if isinstance(part, str)]
        field = fields_of(_section_at(model, tuple(named[:-1])))[named[-1]]
        return unknown(key, "value", value, _literals(field.annotation))
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    expected = re.sub(r"^\w+ (?=should)", "", problem["msg"]).replace("a valid ", "a ")
    if problem["type"] in ("model_type", "dict_type"):
        expected = "should be a mapping of keys to values"
    expected = expected.replace("a integer", "a whole number")
    return f"{key}: {_shortened(value)} is not allowed; it {expected[0].lower()}{expected[1:]}."


def _shortened(value: object) -> str:
    text = repr(value)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"


def _section_at(model: type[BaseModel], path: tuple[int | str, ...]) -> type[BaseModel]:
    for part in path:
        # A part that is no field is a key of a mapping, such as a method's name.
        if isinstance(part, str) and (field := model.model_fields.get(part)):
            model = next(_sections_in(field.annotation), model)
    return model


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)


def _literals(annotation: Any) -> list[object]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for argument in get_args(annotation) for value in _literals(argument)]


def checked_setting(settings: type[BaseModel], name: str, value: Any, where: str) -> Any:
    """Check one setting by itself, leaving out the rules that involve others."""
    try:
        settings.model_validate({name: value})
    except ValidationError as error:
        for problem in error.errors():
            if problem["loc"]:
                raise InputError(explain(problem, settings, where)) from None
    return float(value) if setting_type(settings, name) is float and value is not None else value


def lacks_word(settings: type[BaseModel], name: str, value: Any) -> bool:
    """Whether the setting is one of some words, and this is none of them."""
    words = _literals(fields_of(settings)[name].annotation)
    return bool(words) and isinstance(value, str) and value not in words


def setting_type(settings: type[BaseModel], name: str) -> type:
    """Return bool, int, float or str, or object if the setting takes anything."""
    annotation: Any = fields_of(settings)[name].annotation
    if annotation is Any:
        return object
    options = (annotation, *get_args(annotation))
    return next((kind for kind in (bool, int, float) if any(o is kind for o in options)), str)


def limits_of(settings: type[BaseModel], name: str) -> tuple[float | None, float | None]:
    """The least and the most that a number may be. An open end is moved inside by a hair."""
    rules = fields_of(settings)[name].metadata
    hair = 1 if setting_type(settings, name) is int else 1e-9

    def bound(closed: str, open: str, inwards: int) -> float | None:
        found = [getattr(rule, closed) for rule in rules if hasattr(rule, closed)]
        found += [getattr(rule, open) + inwards * hair for rule in rules if hasattr(rule, open)]
        return next(iter(found), None)

    return bound("ge", "gt", 1), bound("le", "lt", -1)


def defaults_of(settings: type[BaseModel]) -> Mapping[str, Any]:
    fields = fields_of(settings)
    return {name: field.get_default(call_default_factory=True) for name, field in fields.items()}

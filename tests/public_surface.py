"""Lists the public names, arguments, flags, sweep keys and columns, one to a line."""

import inspect
import re
from importlib import import_module

import typer
from pydantic import BaseModel

MODULES = ("consweep", "consweep.plugin", "consweep.losses")


def _signature(name, function):
    """Each parameter, with its position if it can be given by position, and its default."""
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({place}: {parameter.name}{default})"


def _members(name, kind):
    for base in kind.__mro__:
        if re.match(r"(consweep|training)\.", base.__module__):
            for member, value in vars(base).items():
                if inspect.isfunction(value) and (member == "__init__" or member[0] != "_"):
                    yield from _signature(f"{name}.{member}", value)
                elif not member.startswith(("_", "model_")):
                    yield f"{name}.{member}"
    if issubclass(kind, BaseModel):
        yield from (f"{name}.{field}" for field in kind.model_fields)


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            yield full
            yield from (_members if inspect.isclass(value) else _signature)(full, value)


def flags(app):
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"$ {name} {flag}" for option in command.params for flag in option.opts)


def sweep_keys(sweep_file, settings_by_method):
    schema = sweep_file.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        yield from (f"key {section['title']}.{key}" for key in section.get("properties", ()))
    for method, settings in settings_by_method.items():
        fields = settings.model_fields.items()
        yield f"method {method}: {' '.join(sorted(field.alias or n for n, field in fields))}"


def columns(schemas):
    for table, schema in schemas.items():
        yield from (f"column {table}.{field.name}: {field.type}" for field in schema)

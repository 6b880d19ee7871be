"""The values that one searched setting may take."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Protocol, Self

from pydantic import BeforeValidator, Field, model_validator

from search_spaces.section import Section

KINDS = ("choice", "int", "uniform", "log")
Whole = int  # The class below has a field called `int`.


class Suggester(Protocol):
    """The part of an Optuna trial that picks values."""

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any: ...
    def suggest_int(self, name: str, low: int, high: int, *, log: bool = False) -> int: ...
    def suggest_float(self, name: str, low: float, high: float, *, log: bool = False) -> float: ...


def _bounds(value: Any) -> Any:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError(f"{value!r} is not a range. Write [low, high].")
    return value


class Distribution(Section):
    """A searched setting's choices or range, and the condition under which it is searched."""

    choice: list[Any] | None = Field(default=None, min_length=1)
    int: Annotated[list[Whole], BeforeValidator(_bounds)] | None = None
    uniform: Annotated[list[float], BeforeValidator(_bounds)] | None = None
    log: Annotated[list[float], BeforeValidator(_bounds)] | None = None
    when: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """Other settings and the value, list of values or `{not: ...}` that each must have."""

    @model_validator(mode="before")
    @classmethod
    def _is_a_mapping(cls, value: Any) -> Any:
        if not isinstance(value, dict | Distribution):
            raise ValueError(
                f"{value!r} is not a distribution. Write {{choice: [a, b]}}, or {{int: [low, "
                "high]} with int, uniform or log. A fixed value goes under `settings`."
            )
        return value

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(KINDS)}.")
        if self.choice is None and self.extremes[0] > self.extremes[1]:
            raise ValueError(f"the range {self.extremes} is backwards. Write [low, high].")
        if self.log and self.log[0] <= 0:
            raise ValueError(f"the log range {self.log} must start above 0.")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def extremes(self) -> list[Any]:
        """Every choice, or both ends of the range."""
        return getattr(self, self.kind)

    def applies(self, settings: Mapping[str, Any]) -> bool:
        return meets(self.when, settings)

    def holds(self, value: Any) -> bool:
        if self.choice is not None:
            return value in self.choice
        return isinstance(value, Whole | float) and self.extremes[0] <= value <= self.extremes[1]

    def nearest(self, value: Any) -> Any:
        """The nearest allowed value. None for a word that is not allowed."""
        if self.holds(value):
            return value
        are_numbers = all(type(each) in (Whole, float) for each in (value, *self.extremes))
        return min(self.extremes, key=lambda each: abs(each - value)) if are_numbers else None

    def draw(self, sampler: Suggester, name: str, value_type: type) -> Any:
        if self.choice is not None:
            return sampler.suggest_categorical(name, self.choice)
        low, high = self.extremes
        if self.int is not None or value_type is Whole:
            return sampler.suggest_int(name, Whole(low), Whole(high), log=self.log is not None)
        return sampler.suggest_float(name, low, high, log=self.log is not None)


def meets(when: Mapping[str, Any], settings: Mapping[str, Any]) -> bool:
    return all(
        (settings[name] in listed_values(wanted)) != _is_negated(wanted)
        for name, wanted in when.items()
    )


def _is_negated(wanted: Any) -> bool:
    return isinstance(wanted, dict) and list(wanted) == ["not"]


def listed_values(wanted: Any) -> list[Any]:
    """The values that one entry of `when` names."""
    if _is_negated(wanted):
        wanted = wanted["not"]
    return wanted if isinstance(wanted, list) else [wanted]

"""The keys of a sweep file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, model_validator

from search_spaces.distributions import Distribution
from search_spaces.section import Section
from training.core.dataset import Sizes
from training.data.options import Name, Names
from training.data.selection import SelectionOptions

PATH_KEYS = {
    *("path", "labels", "hints", "transfer"),
    *("validation", "validation_labels", "test", "test_labels"),
}
"""The keys of `data` that can say where something lies."""

MAX_COUNTS = 50
"""In a range of clusters."""


def _counts(value: Any) -> range:
    ends = re.fullmatch(r"(\d{1,9})(?: *[-–] *(\d{1,9}))?", str(value))
    counts = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
    if not counts or counts[0] < 2:
        raise ValueError(
            f"{value!r} is not allowed; it should be a whole number of at least 2, or a range such "
            "as 5-15."
        )
    if len(counts) > MAX_COUNTS:
        raise ValueError(f"{value} has {len(counts):,} numbers; a range may have {MAX_COUNTS}.")
    return counts


def _count_or_range(value: Any) -> int | str | None:
    if value is None:
        return None
    counts = _counts(value)
    return f"{counts[0]}-{counts[-1]}" if counts[1:] else counts[0]


def _share_or_paths(value: Any) -> Any:
    if isinstance(value, int | float) and not 0 < value < 1:
        raise ValueError(f"{value!r} is neither a path nor a fraction between 0 and 1.")
    if not isinstance(value, float | str | list | None):
        raise ValueError(f"{value!r} is neither a path nor a fraction.")
    return [value] if isinstance(value, str) else value


class Transfer(Section):
    """A second labelled data set, on which the finished encoder is probed."""

    path: Names = Field(min_length=1)
    labels: Name | None = None
    test: Names = Field(default_factory=list)
    test_labels: str | None = None


def _path_or_keys(value: Any) -> Any:
    return {"path": value} if isinstance(value, str | list) else value


class DataSection(SelectionOptions):
    """`data`: where the splits lie, how to read them, and the number of clusters."""

    path: Names = Field(min_length=1)
    """Several paths are views of the same samples."""

    clusters: Annotated[int | str | None, BeforeValidator(_count_or_range)] = None
    """Or a range to choose from. Where labels choose the winner, by default their classes."""

    sizes: Sizes = "unknown"
    hints: Name | None = None
    """A column or a file with the labels of a few rows. `none` drops those of a stored sweep."""

    validation: Annotated[float | list[str] | None, BeforeValidator(_share_or_paths)] = None
    test: Names = Field(default_factory=list)
    test_labels: str | None = None
    """Like `validation_labels`, needed only where `labels` is a file."""

    validation_labels: str | None = None
    transfer: Annotated[Transfer | None, BeforeValidator(_path_or_keys)] = None
    image_size: int | None = Field(default=None, ge=4, le=1024)
    earlier: dict[str, Any] | None = Field(default=None, exclude_if=lambda value: value is None)
    """What `retrain` and `ablate` take over from the sweep that they follow."""

    @model_validator(mode="after")
    def _labels_have_their_data(self) -> Self:
        for key, paths in (("test", self.test), ("validation", self.validation_paths)):
            if getattr(self, f"{key}_labels") and not paths:
                raise ValueError(f"{key}_labels has no effect without the path of data.{key}.")
        return self

    @property
    def hints_source(self) -> str | None:
        return None if self.hints == "none" else self.hints

    @property
    def cluster_counts(self) -> range | None:
        return None if self.clusters is None else _counts(self.clusters)

    @property
    def validation_paths(self) -> list[str]:
        return self.validation if isinstance(self.validation, list) else []

    @property
    def training_split(self) -> Literal["train"] | None:
        """With held-out data named, a folder's other splits must not be trained on."""
        return "train" if self.test or self.validation_paths else None

    @property
    def held_out_paths(self) -> list[str]:
        transfer = [*self.transfer.path, *self.transfer.test] if self.transfer else []
        return [*self.validation_paths, *self.test, *transfer]

    @property
    def all_paths(self) -> list[str]:
        return [*self.path, *self.held_out_paths]


def _empty_if_bare(value: Any) -> Any:
    """A key with nothing under it, as is left when its lines are commented out."""
    return {} if value is None else value


_MayBeBare = BeforeValidator(_empty_if_bare)


def _count_or_all(value: Any) -> Any:
    if value not in (None, "all") and (type(value) is not int or value < 1):
        raise ValueError(f"{value!r} is not allowed; it should be at least 1, or `all`.")
    return value


class MethodSection(Section):
    """One entry under `methods`, as it is written."""

    method: str | None = None
    """Lets an entry have a name of its own, so that one method can be listed twice."""

    trials: Annotated[int | Literal["all"] | None, BeforeValidator(_count_or_all)] = None
    """How many trials it gets. Among methods that compete, those that say so run first.

    `all` is one for each combination of its choices that suits the data. A range counts as its
    two ends.
    """

    patience: int | None = Field(default=None, ge=1)
    """With a number of `trials`, it stops early if so many in a row are well behind the best."""

    min_samples: int | None = Field(default=None, ge=1)
    """With fewer, this entry does not run."""

    max_clusters: int | None = Field(default=None, ge=2)
    """With more, this entry does not run."""

    only_for: Literal["vectors", "wide vectors", "views", "images"] | None = None
    """What the trials must get for this entry to run. Several views are vectors too."""

    when: dict[str, Any] | None = None
    """It runs only in the cells of the grid that have these values."""

    settings: Annotated[dict[str, Any], _MayBeBare] = Field(default_factory=dict)
    search: Annotated[dict[str, Distribution], _MayBeBare] = Field(default_factory=dict)
    first: list[dict[str, Any]] = Field(default_factory=list)
    """Values of the searched settings to try before any draw. One left out has its default."""


class Budget(Section):
    """The search ends when its trials, minutes or GPU-hours are spent, over all of its runs."""

    trials: int = Field(default=20, ge=1)
    """Per condition."""

    minutes: float | None = Field(default=None, gt=0)
    gpu_hours: float | None = Field(default=None, gt=0)
    stall_minutes: float = Field(default=30, gt=0)
    """A trial that makes no progress for this long is ended."""

    wait_minutes: float = Field(default=20, gt=0)
    """The sweep stops if no node that can hold a trial comes for this long."""


class Pruning(Section):
    rule: Literal["percentile", "hyperband"] = "percentile"
    grace: float = Field(default=0.25, ge=0.01, lt=1)
    keep: float = Field(default=0.5, gt=0, le=1)

    @property
    def reduction_factor(self) -> int:
        """From each rung to the next."""
        return max(2, round(1 / self.keep)) if self.rule == "hyperband" else 2

    @property
    def rungs(self) -> tuple[float, ...]:
        """The fractions of a stage at which trials are compared."""
        rungs = [self.grace]
        while self.reduction_factor * rungs[-1] < 1:
            rungs.append(self.reduction_factor * rungs[-1])
        return tuple(rungs)


class Ensemble(Section):
    members: int = Field(default=8, ge=1)
    spread: bool = False
    """Whether every trial counts as a repeat of the winner. Nothing may be searched."""


MAX_FUSED = 64


def _count_or_auto(value: Any) -> Any:
    if value != "auto" and (type(value) is not int or not 1 <= value <= MAX_FUSED):
        raise ValueError(f"{value!r} is not allowed; it should be `auto`, or 1 to {MAX_FUSED}.")
    return value


class Resources(Section):
    workers: int = Field(default=1, ge=1)
    gpus: float | None = Field(default=None, ge=0, le=1)
    """Per worker. By default 1 if there are any."""

    concurrent: int | None = Field(default=None, ge=1)
    fuse: Annotated[int | Literal["auto"], BeforeValidator(_count_or_auto)] = "auto"
    """How many trials share one pass."""

    stream: bool | None = None
    """Whether decoded images stay on disk. By default they do if they would crowd the memory."""

    @model_validator(mode="after")
    def _workers_have_whole_cards(self) -> Self:
        if self.workers > 1 and self.gpus not in (None, 0, 1):
            raise ValueError(
                f"{self.workers} workers cannot have {self.gpus:g} GPU each, because the workers "
                "of one trial cannot share a card. Use one worker, or whole GPUs."
            )
        return self


def _switch(value: Any) -> Any:
    return {True: {}, False: None}[value] if isinstance(value, bool) else value


Tracker = Literal["tensorboard", "mlflow", "wandb"]


def _one_or_several(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or []


def _name_or_names(value: Any) -> Any:
    names = value if isinstance(value, list) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{value!r} is not allowed; it should be a name, or a list of names.")
    return names if names[1:] else names[0]


class SweepFile(Section):
    """The whole sweep file, checked for its keys and types."""

    data: DataSection
    methods: dict[str, Annotated[MethodSection, _MayBeBare]] = Field(min_length=1)
    grid: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], _MayBeBare] = Field(
        default_factory=dict
    )
    objective: Annotated[str | list[str], BeforeValidator(_name_or_names)] = "auto"
    seed: int = Field(default=0, ge=0, lt=2**63)
    budget: Annotated[Budget, _MayBeBare] = Budget()
    sampler: Literal["tpe", "random", "qmc", "gp", "cmaes"] = "tpe"
    portfolio: bool = True
    pruning: Annotated[Pruning | None, BeforeValidator(_switch)] = Pruning()
    ensemble: Annotated[Ensemble, _MayBeBare] = Ensemble()
    repeats: int = Field(default=0, ge=0)
    resources: Annotated[Resources, _MayBeBare] = Resources()
    track: Annotated[list[Tracker], BeforeValidator(_one_or_several)] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _several_objectives_are_not_pruned(cls, keys: Any) -> Any:
        """Pruning goes by the first alone, so it would stop the cheap end of the Pareto front."""
        objective = keys.get("objective") if isinstance(keys, dict) else None
        return keys | {"pruning": False} if isinstance(objective, list) and objective[1:] else keys

    @property
    def objectives(self) -> list[str]:
        return self.objective if isinstance(self.objective, list) else [self.objective]

    @field_serializer("pruning")
    def _pruning_or_false(self, pruning: Pruning | None) -> dict[str, Any] | bool:
        return pruning.model_dump() if pruning else False

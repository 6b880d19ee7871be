"""Prepares each condition's data, and refuses what cannot be trained, before Ray starts."""

import contextlib
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import torch
from pydantic import ValidationError

from orchestration.progress import Watcher
from search_spaces.schema import DataSection
from search_spaces.sweep import Condition, Sweep
from training.data.dataset import DataKind
from training.data.description import Description
from training.data.images import ImageLayout, Survey
from training.data.reading import as_inputs, open_source
from training.data.source import Request, Source
from training.errors import InputError, listing
from training.inference import best_device
from training.objectives import Objective, default_objective
from training.preparation import Preparer, Split, check_enough_samples
from training.preprocessing import Preprocessing
from training.pretrained import Backbone
from training.settings import DEFAULT_PRETRAINED, TrainingSettings

_DECIDING_SETTINGS = ("encoder", "finetune", "augmentation", "batch_size")


@dataclass(frozen=True)
class InMemory:
    """Python objects that stand in for the sweep file's paths."""

    data: Any = None
    labels: Any = None
    test: Any = None
    test_labels: Any = None


@dataclass(frozen=True)
class ConditionInput:
    preprocessing: Preprocessing
    description: Description
    train: Split
    test: Split | None
    pretrained: list[Backbone]
    objective: Objective = "modularity"


class InputLoader:
    """Conditions that need the same data share one copy of it."""

    def __init__(
        self, sweep: Sweep, given: InMemory, watcher: Watcher, *, may_pick_pretrained: bool
    ) -> None:
        self._sweep = sweep
        self._given = given
        self._watcher = watcher
        self._may_pick_pretrained = may_pick_pretrained
        self.device = torch.device("cpu") if sweep.file.resources.gpus == 0 else best_device()
        self._preparer = Preparer(self.device, watcher.working)
        self._loaded: dict[object, ConditionInput] = {}

    def load(self, condition: Condition) -> ConditionInput:
        variants = _variants(condition)
        encoders = _Encoders.of(variants)
        key = (condition.data.model_dump_json(exclude={"clusters"}), encoders)
        if key not in self._loaded:
            self._loaded[key] = self._read(condition.data, encoders)
            self._watcher.read(self._loaded[key].description)
        loaded = self._loaded[key]
        self._check(condition, variants, loaded)
        kind, objective = loaded.train.dataset.kind, self._sweep.file.objective
        objective = default_objective(kind) if objective == "auto" else objective
        # `agreement` compares views from the default augmentation.
        views = {settings.augmentation_for(kind) for settings in [*variants, TrainingSettings()]}
        if objective == "modularity" or "neighbours" in views:
            self._watcher.working("Finding each sample's neighbours")
            test = loaded.test.with_graph() if loaded.test else None
            self._loaded[key] = loaded = replace(loaded, train=loaded.train.with_graph(), test=test)
        return replace(loaded, objective=objective)

    def _read(self, data: DataSection, encoders: "_Encoders") -> ConditionInput:
        self._watcher.working("Reading the data")
        options = data.read_options
        source = _open(data.path, self._given.data, Request(options), self._given.labels)
        if source.images:
            survey = Survey.of(source)
            frozen, pretrained = self._backbones(encoders, ImageLayout.fit(survey, data.image_size))
            most_side = max((backbone.spec.side for backbone in pretrained), default=None)
            layout = ImageLayout.fit(survey, data.image_size, most_side)
            prepared = self._preparer.images(source, options, survey, layout, frozen)
        elif asked := encoders.frozen or next(iter(encoders.finetuned), None):
            raise InputError(f"encoder: '{asked}' needs images, but {source.name} holds vectors.")
        else:
            pretrained, prepared = [], self._preparer.vectors(source, options)
        preprocessing, train, description = prepared
        if preprocessing.frozen:
            how = f"{preprocessing.frozen.spec.name}, frozen; trials train on its features"
            description.treatments.append(("Encoder", how))
        test = None
        if data.test:
            held_out = _open_test(data, preprocessing, source, self._given)
            test = self._preparer.held_out(held_out, preprocessing)
            description.treatments += [("Test data", warning) for warning in held_out.warnings]
        return ConditionInput(preprocessing, description, train, test, pretrained)

    def _backbones(
        self, encoders: "_Encoders", layout: ImageLayout
    ) -> tuple[Backbone | None, list[Backbone]]:
        """Return the frozen encoder, if there is one, and all pretrained ones."""
        names = [encoders.frozen] if encoders.frozen else list(encoders.finetuned)
        if names and layout.channels not in (1, 3):
            raise InputError(
                f"encoder: '{names[0]}' takes grey or colour images, not {layout.channels} "
                "channels. Use resnet18 or small_cnn."
            )
        if names:
            backbones = [self._backbone(name) for name in names]
            return backbones[0] if encoders.frozen else None, backbones
        suits_one = (
            layout.channels in (1, 3) and DataKind.of(layout.sample_shape) is DataKind.PHOTOS
        )
        if encoders.are_ours_to_pick and suits_one and self._may_pick_pretrained:
            try:
                backbone = self._backbone(DEFAULT_PRETRAINED)
            except InputError as error:
                self._watcher.note(
                    f"Training ResNet-18 from scratch, which needs far more time and data than a "
                    f"pretrained encoder. {error}"
                )
            else:
                return backbone, [backbone]
        return None, []

    def _backbone(self, name: str) -> Backbone:
        self._watcher.working(f"Loading {name}")
        return Backbone.load(name)

    def _check(
        self, condition: Condition, variants: list[TrainingSettings], loaded: ConditionInput
    ) -> None:
        dataset, clusters = loaded.train.dataset, condition.data.clusters
        check_enough_samples("the data", dataset.x, clusters)
        if loaded.test:
            check_enough_samples("the test data", loaded.test.dataset.x, clusters)
        problem = dataset.problem(clusters)
        workers = self._sweep.file.resources.workers
        for settings in variants:
            settings.encoder_for(dataset.kind)
            if (batch := settings.batch_size_for(problem)) < 2 * workers:
                raise InputError(
                    f"batch_size: a batch of {batch} cannot give each of {workers} workers the two "
                    "samples that BatchNorm needs. Use fewer --workers."
                )


@dataclass(frozen=True)
class _Encoders:
    """What a condition's trials need in the way of pretrained encoders."""

    frozen: str | None
    finetuned: tuple[str, ...]
    are_ours_to_pick: bool

    @classmethod
    def of(cls, variants: list[TrainingSettings]) -> "_Encoders":
        frozen = {None if settings.finetune else settings.pretrained for settings in variants}
        if len(frozen) > 1:
            raise InputError(
                f"encoder: trials that compete must get the same input, but some would get the "
                f"frozen features of {listing(sorted(filter(None, frozen)))} and some would not. "
                "Compare them under `grid`, and not under `search`."
            )
        finetuned = {s.pretrained for s in variants if s.finetune and s.pretrained}
        are_open = all(
            s.encoder == "auto" and s.augmentation in ("auto", "neighbours") for s in variants
        )
        return cls(frozen.pop(), tuple(sorted(finetuned)), are_open)


def _variants(condition: Condition) -> list[TrainingSettings]:
    """Each valid combination of the settings that bear on the data."""
    variants = []
    for space in condition.spaces.values():
        for values in product(*map(space.values_of, _DECIDING_SETTINGS)):
            with contextlib.suppress(ValidationError):
                variants.append(
                    TrainingSettings(**dict(zip(_DECIDING_SETTINGS, values, strict=True)))
                )
    return variants


def _open(paths: list[str], given: Any, request: Request, labels: Any) -> Source:
    return open_source(paths if given is None else as_inputs(given), request, labels)


def _open_test(
    data: DataSection, preprocessing: Preprocessing, train: Source, given: InMemory
) -> Source:
    """The test data's labels are found as the training data's were, unless those were a file."""
    options = preprocessing.options
    is_inside = options.labels == "folders" or options.labels in train.columns
    labels = data.test_labels or (options.labels if is_inside else None)
    request = preprocessing.request(options.model_copy(update={"labels": labels}), split="test")
    return _open(data.test, given.test, request, given.test_labels)

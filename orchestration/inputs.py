"""Prepares each condition's data, and refuses what cannot be trained, before any trial."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product

import torch

from orchestration.held_out import HeldOutReader, InMemory, inputs_of
from orchestration.progress import Watcher
from orchestration.wanted_encoders import FROM_SCRATCH, WantedEncoders
from search_spaces.judging import ASK_FOR_CLUSTERS, Judging
from search_spaces.schema import DataSection
from search_spaces.space import Space
from search_spaces.sweep import Condition, Sweep
from training.data.approximate import MOST_EXACT_ROWS
from training.data.dataset import DataKind, Dataset, Problem
from training.data.description import Description
from training.data.images import ImageLayout, Survey
from training.data.selection import Selection
from training.data.source import Request, Source
from training.devices import best_device
from training.encoders import Architecture
from training.errors import InputError, listing
from training.objectives import ON_THE_GRAPH, Objective, label_free_objective
from training.plugins import is_reference
from training.preparation import Preparer, Split, check_enough_samples
from training.preprocessing import Preprocessing
from training.pretrained import Backbone
from training.rescaling import fit_rescalings
from training.seeds import derive_seed
from training.settings import TrainingSettings
from training.structure import Evidence, best_supported, weigh_evidence
from training.workforce import Workforce

DEFAULT_VALIDATION = 0.2
_DECIDING_SETTINGS = ("encoder", "finetune", "augmentation", "batch_size")


@dataclass(frozen=True)
class ConditionInput:
    preprocessing: Preprocessing
    description: Description
    train: Split
    held_out: dict[str, Split] = field(default_factory=dict)
    """Any of `validation`, `test`, `transfer_train` and `transfer`."""

    is_carved: bool = False
    """Whether the validation rows come from the same input as the training rows."""

    pretrained: list[Backbone] = field(default_factory=list)
    objective: Objective = "modularity"
    clusters: int = 2
    evidence: list[Evidence] = field(default_factory=list)
    pool: list[Space] = field(default_factory=list)
    """The entries under `methods` that are for this data."""

    image_source: Source | None = None
    """Where a frozen encoder has left only features of the training images."""

    @property
    def has_approximate_graph(self) -> bool:
        dataset = self.train.dataset
        return dataset.neighbours is not None and len(dataset) > MOST_EXACT_ROWS

    def problem_for(self, space: Space) -> Problem:
        labelled_only = space.method_class.classifies
        return self.train.dataset.problem(self.clusters, labelled_only=labelled_only)

    def holding(self, dataset: Dataset) -> "ConditionInput":
        return replace(self, train=replace(self.train, dataset=dataset))

    def with_graphs(self) -> "ConditionInput":
        dataset = self.train.dataset
        sound = [dataset.rescalings[name] for name in dataset.sound_rescalings]
        layers = sound if self.objective == "separation" else None
        test = {n: split.with_graph(layers) for n, split in self.held_out.items() if n == "test"}
        return replace(self, train=self.train.with_graph(layers), held_out=self.held_out | test)


class InputLoader:
    """Conditions that need the same data share one copy of it."""

    def __init__(
        self,
        sweep: Sweep,
        given: InMemory,
        watcher: Watcher,
        *,
        may_pick_pretrained: bool,
        workforce: Workforce | None = None,
    ) -> None:
        self._sweep = sweep
        self._given = given
        self._watcher = watcher
        self._may_pick_pretrained = may_pick_pretrained
        self.device = torch.device("cpu") if sweep.file.resources.gpus == 0 else best_device()
        workforce = workforce or Workforce(self.device)
        self._preparer = Preparer(workforce, watcher.working, sweep.file.resources.stream)
        self._loaded: dict[object, ConditionInput] = {}

    def load(self, condition: Condition) -> ConditionInput:
        variants, judging = _variants(condition), condition.judging
        encoders = WantedEncoders.of([settings for _, settings in variants])
        purpose = (judging.with_labels is None, judging.needs_labels)
        key = (condition.data.model_dump_json(exclude={"clusters"}), encoders, purpose)
        if key not in self._loaded:
            self._loaded[key] = self._read(condition.data, encoders, judging)
            self._watcher.read(self._loaded[key].description)
        loaded = self._loaded[key]
        objective, counts = self._objective(judging, loaded), _cluster_counts(condition, loaded)
        check_enough_samples("the data", loaded.train.dataset.x, counts[-1])
        loaded = replace(loaded, objective=objective, clusters=counts[0], evidence=[])
        is_weighed = objective == "separation" or len(counts) > 1
        if is_weighed or _any_sets(condition.spaces.values(), "preprocessing", "standard"):
            self._loaded[key] = loaded = _with_rescalings(loaded)
        if is_weighed:
            loaded = self._with_evidence(loaded, counts, condition.seed)
        loaded = replace(loaded, pool=_pool(condition, loaded))
        variants = [pair for pair in variants if pair[0].is_for(loaded.problem_for(pair[0]))]
        if "test" in loaded.held_out and "validation" not in loaded.held_out:
            check_enough_samples(
                "the test data", loaded.held_out["test"].dataset.x, loaded.clusters
            )
        for space, _ in variants:
            self._check_trains(space, loaded.problem_for(space))
        if _needs_graph(loaded, variants):
            self._watcher.working("Finding each sample's neighbours")
            self._loaded[key] = loaded = loaded.with_graphs()
        return loaded

    def _with_evidence(self, loaded: ConditionInput, counts: range, seed: int) -> ConditionInput:
        if loaded.train.dataset.kind is DataKind.PHOTOS:
            raise InputError(
                "The objective `separation` and a range of clusters rest on distances between "
                "samples, which say little about raw photos. They need a frozen pretrained "
                f"encoder, for grey or colour images.\n{FROM_SCRATCH}"
            )
        self._watcher.working("Comparing the data with noise")
        evidence = weigh_evidence(loaded.train.dataset, counts, derive_seed(seed, "evidence"))
        clusters = best_supported(evidence)
        if len(counts) > 1:
            self._watcher.note(f"Of {counts[0]} to {counts[-1]}, the data best supports {clusters}")
        return replace(loaded, evidence=evidence, clusters=clusters)

    def _objective(self, judging: Judging, loaded: ConditionInput) -> Objective:
        if judging.with_labels and "validation" in loaded.held_out:
            return judging.with_labels
        asked = self._sweep.file.objective
        return label_free_objective(loaded.train.dataset.kind) if asked == "auto" else asked

    def _read(
        self, data: DataSection, encoders: WantedEncoders, judging: Judging
    ) -> ConditionInput:
        self._watcher.working("Reading the data")
        inputs = inputs_of(data.path, self._given.data)
        request = Request(data.read_options, split=data.training_split)
        selection = Selection.open(inputs, data, request, self._given.labels)
        is_validated = _is_validated(selection, data, judging)
        if is_validated and not data.validation_paths:
            share = data.validation if isinstance(data.validation, float) else DEFAULT_VALIDATION
            selection = selection.holding_out(share)
        loaded = self._prepared(selection, data, encoders)
        reader = HeldOutReader(self._preparer, loaded.preprocessing, loaded.description)
        held_out = reader.read(
            data, selection, loaded.train, self._given, is_validated=is_validated
        )
        train = loaded.train.validated_on(held_out["validation"]) if is_validated else loaded.train
        is_carved = selection.validation is not None
        return replace(loaded, train=train, held_out=held_out, is_carved=is_carved)

    def _prepared(
        self, selection: Selection, data: DataSection, encoders: WantedEncoders
    ) -> ConditionInput:
        source, options = selection.training, data.read_options
        if not source.images:
            encoders.check_take_vectors(source.name)
            preprocessing, train, description = self._preparer.vectors(selection, options)
            return ConditionInput(preprocessing, description, train)
        survey = Survey.of(source)
        frozen, pretrained = encoders.load(
            ImageLayout.fit(survey, data.image_size),
            self._watcher,
            self._may_pick_pretrained,
            needs_one=self._sweep.file.objective == "separation",
        )
        most_side = max((backbone.spec.side for backbone in pretrained), default=None)
        layout = ImageLayout.fit(survey, data.image_size, most_side)
        preprocessing, train, description = self._preparer.images(
            source, options, survey, layout, frozen
        )
        if frozen:
            how = f"{frozen.spec.name}, frozen; trials train on its features"
            description.treatments.append(("Encoder", how))
        prepared = ConditionInput(preprocessing, description, train, pretrained=pretrained)
        return replace(prepared, image_source=source) if frozen else prepared

    def _check_trains(self, space: Space, problem: Problem) -> None:
        """Some settings of the space must suit the data. The search passes over the others."""
        settings = _first_that_suits(space, problem)
        if space.method_class.classifies and _refines_on_the_graph([space]):
            raise InputError(
                f"methods.{space.method}: overcluster and smoothing are for clusterings, and this "
                "method classifies."
            )
        if is_reference(settings.encoder):
            Architecture(settings.encoder).build(problem.sample_shape)
        workers = self._sweep.file.resources.workers
        if (batch := settings.batch_size_for(problem)) < 2 * workers:
            raise InputError(
                f"batch_size: a batch of {batch} cannot give each of {workers} workers the two "
                "samples that BatchNorm needs. Use fewer --workers."
            )


def _variants(condition: Condition) -> list[tuple[Space, TrainingSettings]]:
    """Each valid combination of the settings that bear on the data, with an example of it."""
    variants = []
    for whole in condition.spaces.values():
        for values in product(*map(whole.values_of, _DECIDING_SETTINGS)):
            space = whole.fixing(dict(zip(_DECIDING_SETTINGS, values, strict=True)))
            if settings := next(space.valid_corners(), None):
                variants.append((space, settings))
    return variants


def _any_sets(spaces: Iterable[Space], setting: str, other_than: object) -> bool:
    return any(value != other_than for space in spaces for value in space.values_of(setting))


def _refines_on_the_graph(spaces: list[Space]) -> bool:
    return _any_sets(spaces, "overcluster", 1) or _any_sets(spaces, "smoothing", 0)


def _with_rescalings(loaded: ConditionInput) -> ConditionInput:
    if loaded.train.dataset.rescalings:
        return loaded
    return loaded.holding(fit_rescalings(loaded.train.dataset, loaded.preprocessing.scaling))


def _pool(condition: Condition, loaded: ConditionInput) -> list[Space]:
    spaces = condition.spaces.values()
    if pool := [space for space in spaces if space.is_for(loaded.problem_for(space))]:
        return pool
    wanted = listing(f"{space.method} is only for {space.only_for}" for space in spaces)
    raise InputError(f"methods: none is for this data; {wanted}.")


def _first_that_suits(space: Space, problem: Problem) -> TrainingSettings:
    errors = []
    for settings in space.valid_corners():
        try:
            settings.check_suits(problem)
        except InputError as error:
            errors.append(error)
        else:
            return settings
    raise errors[0]


def _is_validated(selection: Selection, data: DataSection, judging: Judging) -> bool:
    source = selection.training
    if judging.needs_labels and not source.has_labels:
        user = "The method trains on" if judging.classifies else f"{judging.with_labels} needs"
        raise InputError(f"{user} labels, but {source.name} has none. Give --labels.")
    if judging.with_labels and source.has_labels:
        return True
    if data.clusters is None:
        raise InputError(ASK_FOR_CLUSTERS)
    if source.has_labels:
        source.labels_from = f"{source.labels_from}; they do not choose the winner"
    if data.validation:
        source.notes.append("data.validation is not used: a label-free run trains on every row.")
    return False


def _cluster_counts(condition: Condition, loaded: ConditionInput) -> range:
    asked, classes = condition.data.clusters, len(loaded.train.classes)
    if "validation" in loaded.held_out and classes < 2:
        raise InputError("labels: the training data has only one class, so they can judge nothing.")
    if condition.judging.classifies and asked not in (None, classes):
        raise InputError(
            f"clusters: a classifier has one output for each of the {classes} classes, not "
            f"{asked}. Leave `clusters` out."
        )
    return condition.data.cluster_counts or range(classes, classes + 1)


def _needs_graph(loaded: ConditionInput, variants: list[tuple[Space, TrainingSettings]]) -> bool:
    # `agreement` compares views from the default augmentation.
    is_vectors = loaded.train.dataset.kind is DataKind.VECTORS
    if loaded.objective in ON_THE_GRAPH or (loaded.objective == "agreement" and is_vectors):
        return True
    if _refines_on_the_graph(loaded.pool):
        return True
    views = {settings.augmentation_for(loaded.problem_for(space)) for space, settings in variants}
    return "neighbours" in views

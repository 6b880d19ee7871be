"""Prepares each condition's data, and refuses what cannot be trained, before any trial."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch

from orchestration.earlier import Earlier
from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.encoders import FROM_SCRATCH, WantedEncoders, load_backbone
from orchestration.inputs.held_out import DEFAULT_VALIDATION, HeldOutReader, InMemory, inputs_of
from orchestration.inputs.hints import as_kept, given_hints, still_valid
from orchestration.inputs.identity import PRETRAINED
from orchestration.inputs.needs import (
    any_sets,
    check_methods_suit,
    deciding_variants,
    first_that_suits,
    needs_labels,
    picks_readout,
    purpose_of,
    refines,
)
from orchestration.inputs.opening import open_training_data, request_for
from orchestration.inputs.structured import prepare_annotated, request_of
from orchestration.progress import ProgressCallback
from results.storage.manifest import Manifest
from search_spaces.objective_list import check_can_follow, further_scores
from search_spaces.space import Space
from search_spaces.sweep import ASK_FOR_CLUSTERS, SIZES_NEED_VALIDITY, Condition, Sweep
from training.answer.structure import Structure
from training.clustering.structure import Evidence, best_supported, usual_counts
from training.core.dataset import Problem
from training.core.devices import best_device
from training.core.errors import InputError, SweepFailed, listing
from training.core.plugins import is_reference
from training.core.seeds import derive_seed
from training.core.settings import MethodSettings
from training.data.description import samples_if_same
from training.data.images.layout import ImageLayout, Survey
from training.data.prepare.feature_executor import FeatureExecutor
from training.data.prepare.preparation import Preparer, check_enough_samples
from training.data.prepare.rescaling import fit_rescalings
from training.data.schema import Schema, SchemaMismatch
from training.data.selection import Selection
from training.migrations.sweeps import framed_as_before, warn_of_new_reading
from training.networks.encoders import Architecture
from training.selection.objectives import OBJECTIVES, Objective


@dataclass(frozen=True)
class Known:
    """What a resumed sweep has stored of its data. The mappings are by condition."""

    manifest: Manifest | None = None
    schemas: Mapping[int, Schema] = field(default_factory=dict)
    evidence: Mapping[int, list[Evidence]] = field(default_factory=dict)


def load_inputs(
    sweep: Sweep,
    given: InMemory,
    known: Known | None = None,
    features: FeatureExecutor | None = None,
    callback: ProgressCallback | None = None,
) -> list[ConditionInput]:
    """Return each condition's input, ready for trials."""
    return with_graphs(read_inputs(sweep, given, known, features, callback), callback)


def with_graphs(
    inputs: list[ConditionInput], callback: ProgressCallback | None = None
) -> list[ConditionInput]:
    """Conditions with the same data share its graph. One that has its graph keeps it."""
    made: dict[int, ConditionInput] = {}
    for item in inputs:
        dataset = item.train.dataset
        if item.needs_graph and dataset.neighbours is None and id(dataset) not in made:
            (callback or ProgressCallback()).working("Finding each sample's neighbours")
            made[id(dataset)] = item.with_graphs()
    alike = [made.get(id(item.train.dataset), item) for item in inputs]
    pairs = zip(inputs, alike, strict=True)
    return [replace(item, train=own.train, held_out=own.held_out) for item, own in pairs]


def read_inputs(
    sweep: Sweep,
    given: InMemory,
    known: Known | None = None,
    features: FeatureExecutor | None = None,
    callback: ProgressCallback | None = None,
) -> list[ConditionInput]:
    """Return each condition's input, without the neighbour graphs."""
    known = known or Known()
    callback, features = callback or ProgressCallback(), features or FeatureExecutor(best_device())
    preparer = Preparer(features, callback.working, sweep.file.resources.stream)
    stored_encoders = known.manifest.identity.get(PRETRAINED, []) if known.manifest else None
    loader = _InputLoader(sweep, given, callback, preparer, stored_encoders, known)
    try:
        return [loader.load(condition) for condition in sweep.conditions]
    except torch.OutOfMemoryError as error:
        raise SweepFailed(
            f"The GPU has too little free memory for the pretrained encoder: {error} Free it, "
            "choose a smaller encoder, or run with --gpus 0."
        ) from error


@dataclass
class _InputLoader:
    """Conditions that need the same data share one copy of it."""

    _sweep: Sweep
    _given: InMemory
    _callback: ProgressCallback
    _preparer: Preparer
    _stored_encoders: list[str] | None
    """The fingerprints of a resumed sweep's pretrained encoders."""
    _known: Known
    _loaded: dict[object, ConditionInput] = field(default_factory=dict)

    def load(self, condition: Condition) -> ConditionInput:
        check_methods_suit(condition)
        variants = deciding_variants(condition)
        if structure := condition.task.structure:
            return self._load_structured(condition, structure, variants)
        encoders = WantedEncoders.of([settings for _, settings in variants])
        purpose = (condition.labelled_objective is None, needs_labels(condition))
        key = (condition.data.model_dump_json(exclude={"clusters"}), encoders, purpose)
        if key not in self._loaded:
            self._loaded[key] = self._read(condition, encoders)
            self._callback.read(self._loaded[key].description)
        loaded = self._loaded[key]
        objective, counts = self._objective(condition, loaded), _cluster_counts(condition, loaded)
        if condition.data.sizes != "unknown" and not objective.takes_sizes:
            raise InputError(SIZES_NEED_VALIDITY)
        check_enough_samples("the data", loaded.train.dataset.x, counts[-1])
        loaded = replace(loaded, objective=objective, clusters=counts[0], evidence=[])
        is_weighed = objective.fuses_graph or len(counts) > 1
        spaces, further = condition.spaces.values(), self._further_scores(objective, condition)
        rescales = any_sets(spaces, "preprocessing", "standard") or picks_readout(spaces)
        if is_weighed or rescales or any(each.fuses_graph for each in further):
            self._loaded[key] = loaded = _with_rescalings(loaded)
        if is_weighed and (evidence := self._known.evidence.get(condition.number)):
            loaded = replace(loaded, evidence=evidence, clusters=best_supported(evidence))
        elif is_weighed:
            loaded = self._with_evidence(loaded, counts, condition.seed)
        loaded = replace(loaded, pool=_pool(condition, loaded))
        if "test" in loaded.held_out and "validation" not in loaded.held_out:
            test = loaded.held_out["test"].dataset
            check_enough_samples("the test data", test.x, loaded.clusters)
        running = {space.method for space in loaded.pool}
        variants = [(space, each) for space, each in variants if space.method in running]
        for space, _ in variants:
            self._check_trains(space, loaded.problem_for(space))
        needs_graph = [each.needs_graph(loaded.problem_for(space)) for space, each in variants]
        needs_graph += [o.needs_graph(loaded.train.dataset.kind) for o in (objective, *further)]
        return replace(loaded, needs_graph=any(needs_graph) or refines(loaded.pool))

    def _further_scores(self, first: Objective, condition: Condition) -> list[Objective]:
        for each in (further := further_scores(self._sweep.file)):
            check_can_follow(first, each, condition.task)
        return further

    def _load_structured(
        self,
        condition: Condition,
        structure: Structure,
        variants: list[tuple[Space, MethodSettings]],
    ) -> ConditionInput:
        task = condition.task
        if any(each is not None for each in vars(self._given).values()):
            raise InputError(f"A {task.product} reads its data and annotations from files.")
        key = (condition.data.model_dump_json(), task.name)
        if key not in self._loaded:
            self._callback.working("Reading the annotations")
            read = structure.read(request_of(condition.data, task))
            found = prepare_annotated(read, condition.data, self._preparer)
            train = found.splits.pop("train").changing(
                validation=found.splits["validation"].dataset
            )
            self._loaded[key] = ConditionInput(
                found.preprocessing, found.description, train, found.splits
            )
            self._callback.read(found.description)
        assert condition.labelled_objective is not None
        self._further_scores(condition.labelled_objective, condition)
        # A detector frames its images itself.
        names = sorted({settings.pretrained for _, settings in variants if settings.pretrained})
        loaded = replace(
            self._loaded[key],
            pretrained=[load_backbone(name, self._callback, is_framed=False) for name in names],
            objective=condition.labelled_objective,
            clusters=len(self._loaded[key].train.classes),
        )
        for space, settings in variants:
            self._check_trains(space, problem := loaded.problem_for(space))
            with torch.random.fork_rng(devices=[]):
                space.method_class(settings, problem)  # It refuses an encoder that it cannot use.
        return replace(loaded, pool=_pool(condition, loaded))

    def _with_evidence(self, loaded: ConditionInput, counts: range, seed: int) -> ConditionInput:
        if loaded.train.dataset.kind.traits.needs_learned_features:
            raise InputError(
                "`validity`, `separation` and a range of clusters rest on distances between "
                "samples, which say little about raw photos. They need a frozen pretrained "
                f"encoder, for grey or colour images.\n{FROM_SCRATCH}"
            )
        self._callback.working(
            "Weighing the numbers of clusters" if counts[1:] else "Comparing the data with noise"
        )
        dataset = loaded.train.dataset.without_labels
        evidence = loaded.objective.evidence(dataset, counts, derive_seed(seed, "evidence"))
        return replace(loaded, evidence=evidence, clusters=best_supported(evidence))

    def _objective(self, condition: Condition, loaded: ConditionInput) -> Objective:
        if condition.labelled_objective and "validation" in loaded.held_out:
            return condition.labelled_objective
        default = self._sweep.defaults.objectives[loaded.train.dataset.kind]
        return condition.objective or OBJECTIVES[default]

    def _read(self, condition: Condition, encoders: WantedEncoders) -> ConditionInput:
        """Data that does not fit the stored schema gets its own. Its fingerprint then tells."""
        earlier = condition.data.earlier and Earlier(**condition.data.earlier)
        schema = self._known.schemas.get(condition.number) or (
            earlier.data_schema if earlier else Schema()
        )
        try:
            return self._read_by(schema, condition, encoders, earlier or None)
        except SchemaMismatch:
            if schema.tables is None:
                raise
            return self._read_by(schema.for_other_data(), condition, encoders, earlier or None)

    def _read_by(
        self,
        schema: Schema,
        condition: Condition,
        encoders: WantedEncoders,
        earlier: Earlier | None,
    ) -> ConditionInput:
        data = condition.data
        self._callback.working("Reading the data")
        inputs = inputs_of(data.path, self._given.data)
        selection = open_training_data(inputs, data, schema, self._given.labels)
        whole, hints = selection.whole, given_hints(selection.whole, data, self._given.hints)
        is_validated = _is_validated(selection, condition)
        if is_validated and hints is not None:
            raise InputError("hints: they are for label-free runs, and labels rank this one.")
        if is_validated and not data.validation_paths:
            share = data.validation if isinstance(data.validation, float) else DEFAULT_VALIDATION
            selection = selection.holding_out(share)
        if (
            earlier
            and schema is earlier.data_schema
            and schema.views
            and samples_if_same(selection, data.read_options, earlier.fingerprint) is None
        ):
            raise SchemaMismatch("It is not the data of the earlier sweep.")
        warn_of_new_reading(whole, inputs, data, request_for(data, schema))
        loaded = self._prepared(selection, condition, encoders)
        reader = HeldOutReader(self._preparer, loaded.preprocessing, loaded.description)
        held_out = reader.read(
            data, selection, loaded.train, self._given, is_validated=is_validated
        )
        validation = held_out["validation"].dataset if is_validated else None
        train = loaded.train.changing(
            validation=validation, sizes=data.sizes, is_framed=schema.is_framed
        )
        is_carved = selection.validation is not None
        loaded = replace(loaded, train=train, held_out=held_out, is_carved=is_carved)
        if earlier and earlier.fingerprint != train.fingerprint:
            change = "These are not the earlier sweep's training samples in the same order."
            loaded.description.treatments.append(("Note", change))
        if hints is not None:
            kept = as_kept(hints, whole, train)
            if lost := len(hints) - hints.null_count - len(kept):
                why = "are left out, as their rows are skipped or not selected"
                loaded.description.treatments.append(("Warning", f"{lost:,} of the hints {why}."))
            return loaded.with_hints(
                kept,
                f"from '{data.hints}'" if data.hints else "given in Python",
            )
        if not (earlier and earlier.hints) or data.hints:
            return loaded
        is_same = train.fingerprint == earlier.fingerprint
        # An update's rows come after those of the data.
        kept = [hint for hint in earlier.hints if hint.sample < len(train.rows)]
        kept = kept if is_same else still_valid(earlier.hints, whole, train)
        if lost := len(earlier.hints) - len(kept):
            why = "are left out: their rows were sorted, changed or removed since"
            loaded.description.treatments.append(("Warning", f"{lost:,} of the hints {why}."))
        return loaded.with_hints(kept, "kept from the earlier sweep")

    def _prepared(
        self, selection: Selection, condition: Condition, encoders: WantedEncoders
    ) -> ConditionInput:
        source, data, options = selection.training, condition.data, condition.data.read_options
        if not source.images:
            encoder = encoders.for_table(source, self._callback, self._stored_encoders)
            preprocessing, train, description = self._preparer.vectors(selection, options, encoder)
            prepared = ConditionInput(preprocessing, description, train)
            return replace(prepared, pretrained=[encoder] if encoder else [], source=source)
        survey = Survey.of(source)
        frozen, pretrained = encoders.load(
            ImageLayout.fit(survey, data.image_size),
            self._callback,
            may_pick=self._may_pick_pretrained,
            needs_one=bool(condition.objective and condition.objective.fuses_graph),
            is_framed=source.schema.is_framed,
        )
        pretrained = [framed_as_before(each, self._stored_encoders or ()) for each in pretrained]
        frozen = pretrained[0] if frozen else None
        max_side = max((backbone.spec.side for backbone in pretrained), default=None)
        framing = pretrained[0].spec.framing if len(pretrained) == 1 else None
        layout = ImageLayout.fit(survey, data.image_size, max_side)
        if framing and not data.image_size:
            layout = layout.for_framing(framing, survey, may_enlarge=frozen is not None)
        preprocessing, train, description = self._preparer.images(
            source, options, survey, layout, frozen
        )
        if frozen:
            how = f"{frozen.spec.name}, frozen; trials train on its features"
            description.treatments.append(("Encoder", how))
        return ConditionInput(
            preprocessing, description, train, pretrained=pretrained, source=source
        )

    @property
    def _may_pick_pretrained(self) -> bool:
        """A sweep that began from scratch goes on so, even if an encoder is now at hand."""
        return self._stored_encoders != []

    def _check_trains(self, space: Space, problem: Problem) -> None:
        """Some settings of the space must suit the data. The search passes over the others."""
        settings = first_that_suits(space, problem)
        if is_reference(settings.encoder):
            Architecture(settings.encoder).build(problem.sample_shape)
        settings.check_workers(problem, self._sweep.file.resources.workers)


def _with_rescalings(loaded: ConditionInput) -> ConditionInput:
    if loaded.train.dataset.rescalings:
        return loaded
    return loaded.holding(fit_rescalings(loaded.train.dataset, loaded.preprocessing.scaling))


def _pool(condition: Condition, loaded: ConditionInput) -> list[Space]:
    spaces = condition.spaces.values()
    taken = [space for space in spaces if loaded.takes(space)]
    planned = [space.planned_for(loaded.problem_for(space)) for space in taken]
    if pool := [space for space in planned if space.quota != 0]:
        return pool
    for space in taken:
        first_that_suits(space, loaded.problem_for(space))
    raise InputError(f"methods: none is for this data; {listing(map(purpose_of, spaces))}.")


def _is_validated(selection: Selection, condition: Condition) -> bool:
    source, data, objective = selection.training, condition.data, condition.labelled_objective
    if objective and needs_labels(condition) and not source.has_labels:
        trains = condition.task.trains_on_labels
        user = "The method trains on" if trains else f"{objective.name} needs"
        raise InputError(f"{user} labels, but {source.name} has none. Give --labels.")
    if objective and source.has_labels:
        return True
    if data.clusters is None and not (condition.objective and condition.objective.picks_clusters):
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
    if condition.task.trains_on_labels and asked not in (None, classes):
        raise InputError(
            f"clusters: a classifier has one output for each of the {classes} classes, not "
            f"{asked}. Leave `clusters` out."
        )
    if asked is None and "validation" not in loaded.held_out:
        return usual_counts(loaded.train.dataset, len(loaded.hints.names) if loaded.hints else 2)
    return condition.data.cluster_counts or range(classes, classes + 1)

"""Sets up a sweep's folder, or checks that the one that is there holds this sweep."""

import contextlib
import platform
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version

from orchestration.identity import Identity, check_unchanged
from orchestration.inputs import ConditionInput
from orchestration.repair import delete_empty_files, reopen_damaged_trials
from results import layout
from results.lease import Lease
from results.manifest import ConditionInfo, Manifest, stored_manifest
from results.schemas import table_schemas
from results.store import OutputError, Store
from results.tables import Tables
from search_spaces.documents import to_yaml
from search_spaces.sweep import Sweep
from training.atomic_files import DiskFull
from training.evaluation import readout_columns
from training.objectives import uses_labels

_RECORDED_PACKAGES = ("consweep", "torch", "ray", "optuna", "pyarrow", "scikit-learn")


@contextlib.contextmanager
def leased(store: Store) -> Iterator[Lease]:
    stored_manifest(store)
    with contextlib.ExitStack() as stack:
        try:
            lease = stack.enter_context(Lease(store))
        except DiskFull:
            raise
        except OSError as error:
            raise OutputError(f"Cannot write to {store.location}: {error}") from error
        store.wait_out_outages()
        yield lease


def establish(
    store: Store,
    sweep: Sweep,
    inputs: Sequence[ConditionInput],
    identity: Identity,
    note: Callable[[str], None] = print,
) -> Manifest:
    """Write what describes the sweep. The caller holds the lease."""
    methods = [space.method_class for space in sweep.spaces.values()]
    logged = [name for method in methods for name in (*method.logged, *readout_columns(method))]
    schemas = table_schemas(sweep.grid_types, sweep.parameter_types, logged)
    stored = stored_manifest(store)
    if stored:
        check_unchanged(store.location, stored.identity, identity)
    # Rows that are written already name a grid's data by where it lay at first.
    grids = [cell.grid for cell in (stored.conditions if stored else sweep.conditions)]
    graphs = [item.has_approximate_graph for item in inputs]
    if stored:  # The first trials' graph stays on record.
        graphs = [info.approximate_graph for info in stored.conditions]
    manifest = Manifest(
        name=sweep.name,
        versions={
            "python": platform.python_version(),
            **{package: version(package) for package in _RECORDED_PACKAGES},
        },
        identity=identity,
        conditions=[
            ConditionInfo(
                grid=grid,
                objective=item.objective,
                clusters=item.clusters,
                labels_choose=uses_labels(item.objective),
                classifies=condition.judging.classifies,
                samples=len(item.train.dataset),
                approximate_graph=is_approximate,
                repeats=sweep.file.repeats,
                data=item.description.sentences(),
                cautions=item.description.cautions,
            )
            for grid, is_approximate, condition, item in zip(
                grids, graphs, sweep.conditions, inputs, strict=True
            )
        ],
        trials_per_condition=sweep.file.budget.trials,
    )
    store.delete_partial_files()
    if stored:
        delete_empty_files(store, note)
    manifest.write(store)
    store.write(layout.SWEEP_FILE, to_yaml(sweep.resolved_document()).encode())
    for name, text in sweep.plugins.files.items():
        store.write(f"{layout.PLUGINS}/{name}", text)
    Tables(store).create(schemas)
    if stored:
        reopen_damaged_trials(store, sweep, manifest)
    return manifest

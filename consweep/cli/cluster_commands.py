"""The commands for a sweep on a cluster. Like the others, each imports what it needs."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from consweep._text import say
from consweep.cli.arguments import parsed_overrides
from consweep.cli.options import (
    Clusters,
    DataPaths,
    Gpus,
    Hints,
    Labels,
    Seed,
    Sets,
    StartFrom,
    TestPaths,
    Trials,
    Workers,
)
from training.core.errors import InputError

if TYPE_CHECKING:
    from orchestration.driver import LoadSweep
    from orchestration.launching.cluster_file import ClusterFile
    from orchestration.launching.remote_sweep import RemoteSweep

_CLUSTER_HELP = "The file given to `ray up`, unless there is --address; then "
ClusterAndSource = Annotated[
    list[str], typer.Argument(metavar="[CLUSTER] PRESET|FILE", help=f"{_CLUSTER_HELP}the sweep.")
]
ClusterAndOut = Annotated[
    list[str], typer.Argument(metavar="[CLUSTER] OUT", help=f"{_CLUSTER_HELP}the sweep's --out.")
]
Address = Annotated[
    str | None, typer.Option(metavar="URL", help="A Ray dashboard to use, in place of a tunnel.")
]


def submit(
    arguments: ClusterAndSource,
    out: Annotated[str, typer.Option(metavar="URI|DIR", help="Every node must reach it.")],
    data: DataPaths = None,
    labels: Labels = None,
    hints: Hints = None,
    test: TestPaths = None,
    clusters: Clusters = None,
    trials: Trials = None,
    seed: Seed = None,
    workers: Workers = None,
    gpus: Gpus = None,
    sets: Sets = None,
    start_from: StartFrom = None,
    address: Address = None,
    detach: Annotated[bool, typer.Option("--detach", help="Do not follow the sweep.")] = False,
) -> None:
    """Run a sweep on a cluster, or resume the one in --out. It outlives this command."""
    from consweep._running import named_overrides, sorted_inputs, sweep_loader

    cluster_file, source = _cluster_and_last(arguments, address)
    locations, _ = sorted_inputs(data or None, labels, test or None, None)
    changes = named_overrides(clusters, trials, seed, workers, gpus, hints)
    load = sweep_loader(source, {**locations, **changes, **parsed_overrides(sets)}, start_from)
    submit_loaded(load, out, cluster_file, address, detach=detach)


def submit_loaded(
    load: "LoadSweep", out: str, cluster_file: str | None, address: str | None, *, detach: bool
) -> None:
    from consweep._errors import one_input_error
    from consweep._progress import progress_display
    from orchestration.launching.remote_sweep import RemoteSweep
    from orchestration.launching.staging import check_local_data
    from results.storage.manifest import stored_manifest
    from results.storage.store import Store
    from search_spaces.defaults import Defaults

    cluster = _cluster_of(cluster_file, address)
    with one_input_error(), contextlib.ExitStack() as stack:
        store = Store(out)
        stored = stored_manifest(store)
        sweep = load(Defaults(**stored.defaults) if stored else None)
        if store.is_local and cluster and cluster.is_in_a_cloud:
            raise InputError(
                f"--out {out}: a cloud's nodes cannot reach it. Give s3://… or gs://…."
            )
        store.wait_out_outages()
        check_local_data(sweep)
        with progress_display(True) as callback:
            callback.working("Reaching the cluster")
            remote = stack.enter_context(RemoteSweep.reached(cluster, address, store))
            if remote.is_running:
                callback.note("This sweep is running already. To change it, `consweep stop` it.")
            else:
                remote.submit(sweep, callback)
                callback.note(
                    "Submitted. It goes on if this command ends; see `attach` and `stop`."
                )
        if not detach:
            _follow(remote)


def attach(arguments: ClusterAndOut, address: Address = None) -> None:
    """Follow a submitted sweep, from its start."""
    with _submitted(arguments, address) as remote:
        _follow(remote)


def stop(arguments: ClusterAndOut, address: Address = None) -> None:
    """Stop a submitted sweep. The same `submit` resumes it."""
    with _submitted(arguments, address) as remote:
        outcome = "Stopped. The same `submit` resumes it." if remote.stop() else "It had ended."
    say(f"{outcome} The head runs until `ray down`.")


def check_cluster(file: str) -> None:
    from orchestration.launching.cluster_file import ClusterFile
    from orchestration.launching.providers import worker_types

    cluster = ClusterFile.read(file)
    cluster.check()
    caps = (f"{kind['max_workers']} {name}" for name, kind in worker_types(cluster.config).items())
    most = cluster.config["max_workers"]
    say(f"{file} is valid: a head and up to {most} worker(s) ({', '.join(caps) or 'none'}).")
    for warning in cluster.warnings():
        say(f"Warning: {warning}", "yellow")


def _cluster_and_last(arguments: list[str], address: str | None) -> tuple[str | None, str]:
    *first, last = arguments
    if len(first) > 1 or not (first or address):
        raise InputError("Give the cluster file and then the sweep, or the sweep and --address.")
    return first[0] if first else None, last


def _cluster_of(file: str | None, address: str | None) -> "ClusterFile | None":
    from orchestration.launching.cluster_file import ClusterFile

    if address and not address.startswith(("http://", "https://")):
        raise InputError(f"--address {address}: give the dashboard's URL, http://HOST:8265.")
    return ClusterFile.read(file) if file else None


@contextlib.contextmanager
def _submitted(arguments: list[str], address: str | None) -> Iterator["RemoteSweep"]:
    from consweep._errors import one_input_error
    from orchestration.launching.remote_sweep import RemoteSweep
    from results.storage.store import Store

    cluster_file, out = _cluster_and_last(arguments, address)
    cluster = _cluster_of(cluster_file, address)
    with one_input_error(), RemoteSweep.reached(cluster, address, Store(out)) as remote:
        yield remote


def _follow(remote: "RemoteSweep") -> None:
    try:
        status = remote.follow(say)
    except KeyboardInterrupt:
        left = "The sweep goes on. `consweep attach` follows it again, and `consweep stop` ends it."
        say(left, "yellow", stderr=True)
        status = 1
    raise typer.Exit(status)

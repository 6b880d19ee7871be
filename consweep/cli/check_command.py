"""`consweep check`. Like the other commands, it imports what it needs."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from consweep._text import console, say, topics
from consweep.cli.arguments import parsed_overrides
from consweep.cli.cluster_commands import check_cluster
from consweep.cli.options import Clusters, DataPaths, Labels, Sets, Trials
from results.tables.words import duration, hours
from search_spaces.documents import is_cluster_file, read_document
from training.core.errors import InputError, listing

if TYPE_CHECKING:
    from orchestration.estimating.estimate import Estimate


def check(
    source: Annotated[str, typer.Argument(metavar="PRESET|FILE")],
    sets: Sets = None,
    data: DataPaths = None,
    labels: Labels = None,
    clusters: Clusters = None,
    trials: Trials = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Read the data, time a few steps, give the cost.")
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="FILE", help="Estimate for this cluster, with the price.")
    ] = None,
    price: Annotated[
        list[str] | None, typer.Option(metavar="MACHINE=DOLLARS", help="What an hour costs you.")
    ] = None,
) -> None:
    """Validate a sweep file, with its data if that is here, or a cluster file."""
    wants_estimate = estimate or cluster or price
    if "://" not in source and is_cluster_file(read_document(source)):
        if wants_estimate:
            raise InputError(
                f"An estimate is of a sweep: consweep check SWEEP --estimate --cluster {source}"
            )
        check_cluster(source)
        return
    if price and not cluster:
        raise InputError("--price is for the machines of a cluster file. Add --cluster FILE.")
    prices = dict(map(_parsed_price, price or ()))
    from consweep._running import named_overrides, sorted_inputs

    locations, _ = sorted_inputs(data or None, labels, None, None)
    changes = named_overrides(clusters, trials, None, None, None, None)
    overrides = {**locations, **changes, **parsed_overrides(sets)}
    _check_sweep(source, overrides)
    if wants_estimate:
        from consweep._estimating import estimate as estimated

        _show(estimated(source, overrides=overrides, cluster=cluster, prices=prices))


def _parsed_price(text: str) -> tuple[str, float]:
    machine, _, amount = text.partition("=")
    try:
        dollars = float(amount.removeprefix("$"))
    except ValueError:
        dollars = math.nan
    if not 0 <= dollars < math.inf:
        raise InputError(f"--price {text}: write the dollars an hour as in g5.xlarge=1.01.")
    return machine, dollars


def _check_sweep(source: str, overrides: dict[str, Any]) -> None:
    from orchestration.checking import check_sweep
    from search_spaces.loading import load_sweep
    from search_spaces.twins import trained_conditions
    from training.data.readers.reading import is_available

    sweep = load_sweep(source, overrides)
    check_sweep(sweep)
    count, trained = len(sweep.conditions), trained_conditions(sweep)
    trials = sum(cell.trials for cell in trained)
    say(f"{source} is valid: {count} condition(s), {trials} trial(s) in all.")
    if copies := count - len(trained):
        say(f"{copies} condition(s) cannot differ from an earlier one, and copy its trials.")
    searched = {name: listing(space.search) or "nothing" for name, space in sweep.spaces.items()}
    console().print(topics((name, f"searches {keys}") for name, keys in searched.items()))
    paths = {path: 0 for cell in sweep.conditions for path in cell.data.all_paths}
    if absent := [path for path in paths if not is_available(path)]:
        say(f"Warning: this data is not on this machine: {listing(absent)}", "yellow")


def _show(estimate: "Estimate") -> None:
    facts = [
        ("Time", f"about {duration(estimate.seconds)}"),
        ("Memory", f"about {estimate.memory_bytes / 1e9:.1f} GB"),
        ("GPU-hours", hours(3600 * estimate.gpu_hours) if estimate.gpu_hours else "none"),
    ]
    if estimate.gpu_memory_bytes is not None:
        facts.append(("GPU memory", f"about {estimate.gpu_memory_bytes / 1e9:.1f} GB a trial"))
    if estimate.dollars is not None:
        facts.append(("Price", f"about ${estimate.dollars:,.2f}"))
    assumed = [("" if n else "Assumed", text) for n, text in enumerate(estimate.assumptions)]
    say("Estimate", "bold")
    console().print(topics([*facts, *assumed]))

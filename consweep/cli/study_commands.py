"""The commands that build on a stored sweep's trials. Each imports what it needs."""

import traceback
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from consweep._text import say
from consweep.cli.arguments import parsed_overrides, parsed_values
from consweep.cli.cluster_commands import submit_loaded
from consweep.cli.options import Condition, DataPaths, Labels, Sets, Stored, TestPaths
from consweep.cli.result_commands import run_and_show
from training.core.errors import InputError

if TYPE_CHECKING:
    from orchestration.driver import LoadSweep

NewOut = Annotated[str, typer.Option(metavar="DIR|URI", help="Where the new sweep goes.")]
TrialChoice = Annotated[int | None, typer.Option(metavar="N", help="By default the winner.")]
Seeds = Annotated[int, typer.Option(metavar="N", help="How many fresh seeds.")]
Address = Annotated[
    str | None,
    typer.Option(metavar="RAY|none|URL", help="As for `run`, or a dashboard to submit it to."),
]
ClusterChoice = Annotated[
    str | None, typer.Option(metavar="FILE", help="Submit it to the cluster of this file.")
]


def trial(
    stored: Stored,
    number: Annotated[int, typer.Argument(metavar="N", help="The trial's number.")],
    pdb: Annotated[bool, typer.Option("--pdb", help="Stop in the debugger if it fails.")] = False,
    data: DataPaths = None,
    labels: Labels = None,
) -> None:
    """Run one trial again in this process, with its seed. Nothing in OUT changes."""
    from consweep._studying import trial as rerun

    try:
        rerun(stored, number, data=data or None, labels=labels)
    except InputError:
        raise
    except Exception as error:
        say(traceback.format_exc().rstrip(), stderr=True)
        if pdb:
            from pdb import post_mortem

            post_mortem(error.__traceback__)
        else:
            say("To stop there in the debugger, add --pdb.", "yellow", stderr=True)
        raise typer.Exit(1) from None
    say(f"Trial {number} ran to its end. {stored} is as it was.")


def retrain(
    stored: Stored,
    out: NewOut,
    trial: TrialChoice = None,
    condition: Condition = None,
    seeds: Seeds = 5,
    sets: Sets = None,
    data: DataPaths = None,
    labels: Labels = None,
    test: TestPaths = None,
    address: Address = None,
    cluster: ClusterChoice = None,
) -> None:
    """Train the winner with fresh seeds: their mean and spread, an ensemble and a model."""
    from consweep._studying import retraining

    plan = retraining(stored, trial, condition, seeds, _overrides(data, labels, test, sets))
    _run_or_submit(plan.sweep, out, address, cluster)


def ablate(
    stored: Stored,
    varied: Annotated[list[str], typer.Argument(metavar="SETTING=A,B,C", help="What to vary.")],
    out: NewOut,
    trial: TrialChoice = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(metavar="N|KEY=VALUE,...|all", help="Which cell of a grid. Repeat for more."),
    ] = None,
    seeds: Seeds = 5,
    sets: Sets = None,
    data: DataPaths = None,
    labels: Labels = None,
    test: TestPaths = None,
    address: Address = None,
    cluster: ClusterChoice = None,
) -> None:
    """Vary settings of the winner, with paired seeds, and give their effects and interactions."""
    values = dict(map(parsed_values, varied))
    if len(values) < len(varied):
        raise InputError("ablate: a setting is named twice. Give all its values at once.")
    from consweep._studying import ablation

    plan = ablation(stored, values, trial, condition, seeds, _overrides(data, labels, test, sets))
    _run_or_submit(plan.sweep, out, address, cluster)


def _overrides(
    data: list[str] | None, labels: str | None, test: list[str] | None, sets: list[str] | None
) -> dict[str, Any]:
    from consweep._running import sorted_inputs

    return sorted_inputs(data or None, labels, test or None, None)[0] | parsed_overrides(sets)


def _run_or_submit(load: "LoadSweep", out: str, address: str | None, cluster: str | None) -> None:
    from consweep._running import run_loaded
    from orchestration.inputs.held_out import InMemory

    if cluster or (address or "").startswith(("http://", "https://")):
        submit_loaded(load, out, cluster, address, detach=False)
    else:
        run_and_show(partial(run_loaded, load, InMemory(), out, address, True))

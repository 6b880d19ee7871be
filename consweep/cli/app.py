"""The commands. Each imports what it needs, so that the light ones start at once."""

import io
import sys
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from consweep._text import console, say, topics
from consweep.cli.arguments import (
    data_section,
    parsed_overrides,
    read_options,
    with_lists_spelt_out,
)
from consweep.cli.check_command import check
from consweep.cli.cluster_commands import attach, stop, submit
from consweep.cli.options import (
    Clusters,
    Condition,
    Data,
    DataPaths,
    Gpus,
    Hints,
    Labels,
    ReadSets,
    Seed,
    Sets,
    Source,
    StartFrom,
    Stored,
    TestPaths,
    Trials,
    Workers,
)
from consweep.cli.result_commands import query, report, run_and_show, show
from consweep.cli.study_commands import NewOut, ablate, retrain, trial
from search_spaces.documents import preset_names, preset_text
from training.core.errors import InputError, SweepFailed

if TYPE_CHECKING:
    from consweep._result import Result

BAD_INPUT = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        say(f"consweep {version('consweep')}")
        raise typer.Exit


@app.callback()
def _consweep(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find clusters without labels: search on Ray, record in Parquet, combine the best trials."""


@app.command()
def run(
    source: Source,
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
    address: Annotated[
        str | None,
        typer.Option(metavar="RAY|none", help="A cluster to join, or `none` for no Ray."),
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR|URI", help="By default runs/<name>-<hash>.")
    ] = None,
) -> None:
    """Run a sweep, or resume the one in --out."""
    overrides = parsed_overrides(sets)

    def run_it() -> "Result":
        from consweep._running import run as run_sweep

        return run_sweep(
            source,
            data=data or None,
            labels=labels,
            hints=hints,
            test=test or None,
            clusters=clusters,
            trials=trials,
            seed=seed,
            workers=workers,
            gpus=gpus,
            overrides=overrides,
            start_from=start_from,
            address=address,
            out=out,
        )

    run_and_show(run_it)


@app.command()
def init(
    preset: Annotated[str | None, typer.Argument(metavar="[PRESET]")] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE|URI", help="By default PRESET.yaml.")
    ] = None,
) -> None:
    """List the presets, or write one as a commented file to edit."""
    if preset is None:
        firsts = {name: preset_text(name).splitlines()[0] for name in preset_names()}
        console().print(topics((name, line.lstrip("# ")) for name, line in firsts.items()))
        return
    from consweep._errors import one_input_error
    from results.storage.prediction_file import replacing
    from results.storage.store import Store

    text, file = preset_text(preset), out or f"{Path(preset).name}.yaml"
    with one_input_error():
        if Store(file).exists(""):
            raise InputError(f"Cannot write {file}: File exists. Choose another --out.")
        with replacing(file) as partial:
            partial.write_text(text, encoding="utf-8")
    say(f"Wrote {file}. Edit it, and then: consweep run {file}")


app.command()(check)


@app.command()
def inspect(data: Data, labels: Labels = None, sets: ReadSets = None) -> None:
    """Show how data is read: samples, views, and columns used and left out."""
    from orchestration.inputs.opening import open_training_data
    from training.data.description import inspect_selection

    section = data_section(data, sets)
    section = section.model_copy(update={"labels": labels or section.labels})
    options = section.read_options
    selection = open_training_data(data, section)
    description = inspect_selection(selection, options, section.image_size)
    say(description.headline, "bold")
    console().print(topics([*description.facts, *description.treatments]))


app.command()(show)
app.command(context_settings={"ignore_unknown_options": True})(query)  # SQL may start with --.
app.command()(report)


@app.command()
def predict(
    stored: Stored,
    data: Data,
    out: Annotated[str, typer.Option(metavar="FILE|URI", help="Ends in .parquet or .csv.")],
    condition: Condition = None,
    sets: ReadSets = None,
) -> None:
    """Write each sample's cluster or label, its name, the confidence, and how novel it is."""
    options = read_options(data, sets)
    from consweep._errors import one_input_error
    from consweep._models import load, predict_to_file
    from consweep._progress import progress_display

    with one_input_error(), progress_display(True) as callback:
        model = load(stored, condition)
        outcome = predict_to_file(stored, model, data, options, out, callback.working)
    say(outcome)


@app.command()
def ask(
    stored: Stored,
    out: Annotated[str, typer.Option(metavar="FILE|URI", help="Ends in .csv or .parquet.")],
    rows: Annotated[int, typer.Option(metavar="N", min=1, help="How many to ask for.")] = 20,
    data: DataPaths = None,
    condition: Condition = None,
) -> None:
    """Write the rows to label next, to fill in and give to --hints."""
    from consweep._asking import ask_to_file
    from consweep._errors import one_input_error

    with one_input_error():
        say(ask_to_file(stored, rows, out, data or None, condition))


@app.command()
def edit(
    stored: Stored,
    action: Annotated[str, typer.Argument(metavar="rename|merge|split|level|undo")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CLUSTER... | CLUSTER NAME | N]", help="Clusters by number or name."
        ),
    ] = None,
    into: Annotated[int | None, typer.Option(metavar="N", help="Parts of a split; 2.")] = None,
    condition: Condition = None,
) -> None:
    """Rename, merge or split clusters, take a level of the tree, or undo. It needs no data."""
    from consweep._editing import edit as edit_sweep

    say(edit_sweep(stored, action, *arguments or (), into=into, condition=condition))


@app.command()
def update(
    stored: Stored,
    data: Annotated[
        list[str], typer.Argument(metavar="NEW_DATA...", help="New rows, or the whole grown data.")
    ],
    out: NewOut,
    condition: Condition = None,
    sets: ReadSets = None,
) -> None:
    """Add rows to a clustering. Old rows stay as they are, and new topics become new clusters."""
    options = read_options(data, sets)
    from consweep._updating import update as update_sweep

    run_and_show(lambda: update_sweep(stored, data, out=out, condition=condition, options=options))


@app.command()
def export(
    stored: Stored,
    out: Annotated[str, typer.Option(metavar="FILE|URI", help="Ends in .onnx.")],
    condition: Condition = None,
) -> None:
    """Write a sweep's model as ONNX."""
    from consweep._errors import one_input_error
    from consweep._models import export_to_file, load

    with one_input_error():
        export_to_file(stored, load(stored, condition), out)
    say(f"Wrote {out}.")


for _command in (trial, retrain, ablate, submit, attach, stop):
    app.command()(_command)


def run_command() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe may not take the data's own letters.
    try:
        app(with_lists_spelt_out(sys.argv[1:]), prog_name="consweep")
    except (InputError, SweepFailed, OSError) as error:
        say(f"Error: {error}", "red", stderr=True)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else 1)

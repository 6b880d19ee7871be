"""Arguments and options that several commands have."""

from typing import Annotated

import typer

Source = Annotated[str, typer.Argument(metavar="PRESET|FILE", help="A preset or a sweep file.")]
Stored = Annotated[str, typer.Argument(metavar="OUT", help="A sweep's folder or URI.")]
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help="Several paths are views.")]

DataPaths = Annotated[
    list[str] | None, typer.Option(metavar="PATH ...", help="Several paths are views.")
]
Labels = Annotated[
    str | None, typer.Option(metavar="COLUMN|FILE|folders", help="Where the labels are.")
]
Hints = Annotated[
    str | None, typer.Option(metavar="COLUMN|FILE", help="Labels of a few rows, to learn from.")
]
TestPaths = Annotated[
    list[str] | None, typer.Option(metavar="PATH ...", help="Scored once, after selection.")
]
Clusters = Annotated[
    str | None, typer.Option(metavar="K|LOW-HIGH", help="Clusters to find, or a range to try.")
]
Trials = Annotated[int | None, typer.Option(metavar="N", help="Trials per condition.")]
Seed = Annotated[int | None, typer.Option(metavar="S", help="The sweep's seed.")]
Workers = Annotated[int | None, typer.Option(metavar="W", help="Processes per trial.")]
Gpus = Annotated[
    float | None, typer.Option(metavar="G", help="GPUs per worker; fractions share a card.")
]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE ...", help="A dotted sweep key, or a bare setting."),
]
ReadSets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="data.KEY=VALUE ...", help="How to read the data."),
]
StartFrom = Annotated[
    str | None, typer.Option("--from", metavar="OLD", help="Try that sweep's best settings first.")
]
Condition = Annotated[
    str | None, typer.Option(metavar="N|KEY=VALUE,...", help="Which cell of a grid.")
]

"""The commands that read a stored sweep. They need neither torch nor Ray."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Callable
from enum import StrEnum
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from consweep._text import console, say, topics
from consweep.cli.options import Stored
from training.core.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from consweep._result import Result

MAX_ROWS_SHOWN = 100
MANY_COLUMNS = 12


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"


def show(out: Stored) -> None:
    """Show a sweep's state, leaderboard and answers."""
    from consweep._errors import one_input_error
    from consweep.cli.summary import print_overview
    from results.storage.store import Store
    from results.tables.overview import Overview

    with one_input_error():
        print_overview(Overview.read(Store(out)))


def run_and_show(run: Callable[[], "Result"]) -> None:
    try:
        result = run()
    except KeyboardInterrupt:
        say("Interrupted. The same command goes on from here.", "yellow", stderr=True)
        raise typer.Exit(1) from None
    say("", stderr=True)
    show(result.out)


def report(
    stored: Stored,
    out: Annotated[
        str | None, typer.Option(metavar="FILE|URI", help="By default OUT/report.html.")
    ] = None,
    samples: Annotated[
        bool, typer.Option(help="Whether to show samples' ids, texts, pictures and values.")
    ] = True,
) -> None:
    """Write a sweep's report: one HTML file that opens offline."""
    from consweep._result import Result

    say(f"Wrote {Result(stored).write_report(out, samples=samples)}")


def query(
    arguments: Annotated[
        list[str], typer.Argument(metavar='OUT... ["SQL"]', help="Sweeps, and then DuckDB's SQL.")
    ],
    format: Annotated[
        Format | None, typer.Option(help="By default a table, or CSV in a pipe.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE|URI", help="Ends in .csv, .json or .parquet.")
    ] = None,
) -> None:
    """Run SQL over the tables of one or more sweeps, or list the tables."""
    from consweep._errors import one_input_error
    from consweep._outputs import guarded_output
    from results.query.database import Database

    sql = _pop_sql(arguments)
    chosen = _format_for(format, out)
    with one_input_error():
        database = Database(arguments)
        if sql.strip():
            result = database.query(sql)
        elif chosen is Format.TABLE or not (format or out):
            tables = groupby(database.columns().to_pylist(), lambda row: row["table"])
            listed = ((name, ", ".join(row["column"] for row in rows)) for name, rows in tables)
            console().print(topics(listed))
            return
        else:
            result = database.connection.from_arrow(database.columns())
        if result is not None:
            with guarded_output(out, "query", arguments) if out else contextlib.nullcontext():
                _write(result, chosen, out)
        elif out:
            raise InputError(f"The SQL gives no rows to write to {out}. End it with a SELECT.")


def _pop_sql(arguments: list[str]) -> str:
    """Take out the argument that is SQL, if there is one."""
    from results.tables.schemas import KEYS

    if unknown := [a for a in arguments if re.fullmatch(r"--?\w\S*", a)]:
        raise InputError(f"No such option: {unknown[0]}. There are --format and --out.")
    # Unlike a Path, this takes text of any length.
    others = [a for a in arguments if not (re.match(r"\w+://", a) or os.path.exists(a))]  # noqa: PTH110
    if arguments[1:] and arguments[-1] in others and arguments[-1] in KEYS:
        return f"FROM {arguments.pop()}"
    worded = [a for a in others if not a or re.search(r"\s", a)]
    if not worded or (len(arguments) == 1 and not re.search(r"(?i)\b(select|from)\b", worded[0])):
        return ""
    arguments.remove(worded[-1])
    return worded[-1]


def _format_for(asked: Format | None, out: str | None) -> Format:
    from results.storage.prediction_file import ending_of

    if out is None:
        if asked is Format.PARQUET and sys.stdout.isatty():
            raise InputError("Parquet is not for a terminal. Give --out FILE.parquet, or a pipe.")
        return asked or (Format.TABLE if sys.stdout.isatty() else Format.CSV)
    ending = ending_of(out).lstrip(".")
    if ending not in (Format.CSV, Format.JSON, Format.PARQUET):
        raise InputError(f"--out {out}: the name must end in .csv, .json or .parquet.")
    if asked not in (None, ending):
        raise InputError(f"--format {asked} does not match --out {out}. Give only one of them.")
    return Format(ending)


def _write(result: "DuckDBPyRelation", format: Format, out: str | None) -> None:
    from results.query.output import WRITERS
    from results.storage.prediction_file import replacing

    if out:
        with replacing(out) as partial, partial.open("wb") as file:
            WRITERS[format](result, file)
        say(f"Wrote {len(result):,} row(s) to {out}.", stderr=True)
    elif format is Format.TABLE:
        width, result = console().width, _without_empty_columns(result)
        with contextlib.redirect_stdout(io.StringIO()) as drawn:  # It lets some escapes through.
            result.show(max_rows=MAX_ROWS_SHOWN, max_width=width, null_value="")
        say(drawn.getvalue().rstrip())
    else:
        WRITERS[format](result, sys.stdout.buffer)


def _without_empty_columns(result: "DuckDBPyRelation") -> "DuckDBPyRelation":
    """In a wide table they would crowd out those that say something."""
    if len(result.columns) <= MANY_COLUMNS:
        return result
    counts = result.aggregate("count(COLUMNS(*))").fetchall()[0]
    filled = [f"#{number}" for number, count in enumerate(counts, 1) if count]
    return result.project(", ".join(filled)) if filled else result

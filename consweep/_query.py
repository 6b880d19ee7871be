"""SQL over stored sweeps, for Python."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from consweep._errors import one_input_error
from results.query.database import Database

if TYPE_CHECKING:
    from pandas import DataFrame

Out = str | os.PathLike[str]


def query(out: Out | Iterable[Out], sql: str | None = None) -> "DataFrame":
    """Run DuckDB's SQL over the tables of a sweep, running or finished.

    Args:
        out: A sweep's folder, URI or Result, or several. They are united by column name, and the
            column `sweep` tells them apart.
        sql: The query. Without one, the tables and their columns are listed.

    Raises:
        InputError: `out` is no sweep, or the SQL has a mistake.
    """
    import pandas

    with one_input_error():
        database = Database([out] if isinstance(out, str | os.PathLike) else out)
        if not (sql and sql.strip()):
            return database.columns().to_pandas()
        result = database.query(sql)
    return pandas.DataFrame() if result is None else result.df()

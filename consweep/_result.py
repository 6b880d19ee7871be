"""A stored sweep's tables, as DataFrames."""

import os
from typing import TYPE_CHECKING, Any

from consweep._errors import one_input_error
from results.storage.manifest import Manifest
from results.storage.store import Store
from results.tables.parquet import Tables

if TYPE_CHECKING:
    from optuna import Study
    from pandas import DataFrame


class Result:
    """The sweep in `out`, running or finished. Each table is read when it is asked for."""

    def __init__(self, out: str | os.PathLike[str]) -> None:
        with one_input_error():
            self._store = Store(out)
            Manifest.read(self._store)

    @property
    def out(self) -> str:
        """The sweep's folder or URI."""
        return self._store.location

    @property
    def trials(self) -> "DataFrame":
        return self._table("trials")

    @property
    def epochs(self) -> "DataFrame":
        return self._table("epochs")

    @property
    def assignments(self) -> "DataFrame":
        return self._table("assignments")

    @property
    def predictions(self) -> "DataFrame":
        return self._table("predictions")

    @property
    def ensemble(self) -> "DataFrame":
        return self._table("ensemble")

    @property
    def summary(self) -> "DataFrame":
        return self._table("summary")

    @property
    def classes(self) -> "DataFrame":
        return self._table("classes")

    @property
    def clusters(self) -> "DataFrame":
        return self._table("clusters")

    @property
    def tree(self) -> "DataFrame":
        return self._table("tree")

    @property
    def contents(self) -> "DataFrame":
        return self._table("contents")

    @property
    def samples(self) -> "DataFrame":
        return self._table("samples")

    @property
    def features(self) -> "DataFrame":
        return self._table("features")

    @property
    def evidence(self) -> "DataFrame":
        return self._table("evidence")

    @property
    def skipped(self) -> "DataFrame":
        return self._table("skipped")

    @property
    def differences(self) -> "DataFrame":
        """For a grid with seeds, or an ablation: each setting's and each pair's paired effects."""
        from results.tables.differences import differences_table

        with one_input_error():
            return differences_table(self._store).to_pandas()

    def study(self, condition: int | str | None = None, *, storage: str | None = None) -> "Study":
        """The searched trials of one condition, for Optuna's plots.

        Args:
            condition: Which cell of a grid, by number or as "key=value,...".
            storage: A database URL such as "sqlite:///sweeps.db", for optuna-dashboard. A study
                that is there already gets the trials that it lacks.
        """
        from results.query.study import optuna_study

        with one_input_error():
            return optuna_study(self._store, condition, storage)

    def write_report(
        self, out: str | os.PathLike[str] | None = None, *, samples: bool = True
    ) -> str:
        """Write the report to the sweep's report.html, or to `out`. Return where it is.

        Without `samples`, it has no sample's id, text, picture or values.
        """
        from consweep._outputs import guarded_output
        from results.report import is_report, write_report

        if out is None:
            with one_input_error():
                return write_report(self._store, samples=samples)
        with one_input_error(), guarded_output(os.fspath(out), "report", [self.out], is_report):
            return write_report(self._store, os.fspath(out), samples=samples)

    def _repr_html_(self) -> str:
        from results.report.notebook import summary_html
        from results.tables.overview import Overview

        with one_input_error():
            return summary_html(Overview.read(self._store))

    def __fspath__(self) -> str:
        """Lets a Result stand wherever an `out` is asked for."""
        return self.out

    def __repr__(self) -> str:
        return f"Result({self.out!r})"

    def _table(self, name: str) -> Any:
        with one_input_error():
            return Tables(self._store).read(name).to_pandas()

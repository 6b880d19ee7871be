"""What the report knows about one condition."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from results.tables.overview import ConditionOverview, Overview
from results.tables.parquet import Row, Tables
from results.tables.ranking import candidates
from results.tables.schemas import table_schemas
from results.tables.space import SearchSpace
from results.tables.words import score_name, setting

Item = TypeVar("Item")

LARGE_TABLES = ("epochs", "predictions", "samples", "contents", "features", "skipped")


@dataclass(frozen=True)
class Material:
    """One condition's overview, search space and tables, from which each section is made."""

    overview: Overview
    condition: ConditionOverview
    space: SearchSpace
    tables: Tables
    contents: dict[str, pa.Table]
    """The LARGE_TABLES of the whole sweep."""

    share: float
    """Of the usual numbers of points, rows and pictures, so that the page stays small."""

    room: int
    """The bytes that its table of samples may take."""

    shows_samples: bool
    importances: dict[str, Any] = field(default_factory=dict)
    """By method. Both the advice and a chart need them."""

    def most(self, usual: int) -> int:
        return math.ceil(usual * self.share)

    def thinned(self, items: Sequence[Item], usual: int) -> list[Item]:
        """Subsample `items`: half are the first ones, and the rest are evenly spaced."""
        most = self.most(usual)
        if len(items) <= most:
            return list(items)
        spread = np.linspace(most // 2, len(items) - 1, most - most // 2).astype(int)
        return [*items[: most // 2], *(items[n] for n in spread)]

    def frame(self, table: str) -> pd.DataFrame:
        """With any column that the stored table lacks."""
        rows = self.contents[table].filter(pc.field("condition") == self.condition.number)
        parts = [rows, table_schemas({}, {}, ())[table].empty_table()]
        return pa.concat_tables(parts, promote_options="permissive").to_pandas()

    def assignments(self, trial: Row) -> np.ndarray:
        return self.tables.read_trial("assignments", trial["trial"])["cluster"].to_numpy()

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self.frame("predictions")

    @cached_property
    def leaderboard(self) -> list[Row]:
        return self.condition.leaderboard

    @cached_property
    def best(self) -> Row | None:
        return next(iter(candidates(self.condition.trials)), None)

    @cached_property
    def methods(self) -> list[str]:
        """Those that have run, in the sweep file's order."""
        present = {row["method"] for row in self.condition.trials}
        return [method for method in self.space.ranges if method in present]

    @cached_property
    def parameters(self) -> dict[int, dict[str, Any]]:
        return {row["trial"]: self.space.parameters(row) for row in self.condition.trials}

    @property
    def objective(self) -> str:
        name = self.condition.info.objective
        return f"validation {score_name(name)}" if self.condition.info.labels_choose else name

    @property
    def noun(self) -> str:
        return self.condition.info.task.noun

    def ranked_of(self, method: str) -> list[Row]:
        return [row for row in self.leaderboard if row["method"] == method]

    def described(self, trial: Row) -> str:
        values = (f"{name}={setting(v)}" for name, v in self.parameters[trial["trial"]].items())
        return f"trial {trial['trial']} ({', '.join([trial['method'], *values])})"

    def answer(self, name: str, split: str = "train") -> Row | None:
        return self.condition.answer(name, split)

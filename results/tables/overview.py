"""The state of a stored sweep and what a user should know about its answer."""

import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from results.storage import layout
from results.storage.lease import Holder
from results.storage.manifest import IN_MEMORY, ConditionInfo, Manifest, Status
from results.storage.store import Store
from results.tables.parquet import Row, Tables
from results.tables.ranking import ranked
from results.tables.words import counted, duration, hours

LOW_AGREEMENT = 0.7
LOW_STABILITY = 0.6
LIKE_NOISE = 0.6
"""Clusters that leak more than this share of what those of noise do have no gaps between them."""

CLEAR_LEAD = 0.02
CLEAR_GAIN = 0.05
"""In expected accuracy, which varies more between good answers than the other objectives."""

UNEQUAL = 1.5


Caveat = Literal["noise", "discrete columns", "no gaps"]
CAVEATS_THAT_CAP = ("noise", "discrete columns")
"""With these, the trust is low whatever the trials agree on."""


class Estimate(NamedTuple):
    """The answer's accuracy, with its 80% range."""

    acc: float
    low: float
    high: float
    origin: str


def has_no_gaps(leak: float, noise_leak: float) -> bool:
    return leak > LIKE_NOISE * noise_leak


def condition_name(number: int, grid: dict[str, Any]) -> str:
    cell = ", ".join(f"{key}={value}" for key, value in grid.items())
    return f"condition {number} ({cell})" if cell else "the sweep"


def device_seconds(trials: list[Row], device: str) -> float:
    return sum(row["device_seconds"] for row in trials if row["device"] == device)


def state_of(trial: Row) -> str:
    return "collapsed" if trial["collapsed"] else trial["state"]


def trial_counts(trials: list[Row], unfinished: int = 0) -> str:
    """Every count of trials uses these words. A winner's repeats are counted apart."""
    copies = sum(row.get("copy_of") is not None for row in trials)
    states = Counter(state_of(row) for row in trials if row["role"] == "search")
    counts = [
        f"{n} {state}" for state, n in sorted((states + Counter(unfinished=unfinished)).items())
    ]
    repeats = len(trials) - states.total()
    said = ", ".join([*counts, *([counted(repeats, "repeat")] if repeats else [])]) or "none yet"
    return f"{said}; {copies:,} copied from cells that cannot differ" if copies else said


def failures_by_cause(trials: list[Row]) -> list[list[Row]]:
    """Commonest first. Errors that differ only in their numbers have one cause."""
    causes = defaultdict(list)
    for row in trials:
        if row["state"] == "failed":
            causes[re.sub(r"0x[0-9a-f]+|\d+(\.\d+)?", "", row["error"])].append(row)
    return sorted(causes.values(), key=len, reverse=True)


def failure_reasons(trials: list[Row], most: int = 3) -> list[str]:
    """Describe the commonest errors, each with its count."""
    causes = failures_by_cause(trials)[:most]
    return [f"{len(rows)} failed with {rows[0]['error']}" for rows in causes]


@dataclass(frozen=True)
class ConditionOverview:
    """One condition's rows of the small tables."""

    number: int
    info: ConditionInfo
    trials: list[Row]
    members: list[Row]
    summary: list[Row]
    classes: list[Row]
    clusters: list[Row]
    evidence: list[Row]
    tree: list[Row]
    doubted_hints: list[Row]
    """The predictions whose hint looks mistaken."""

    @property
    def name(self) -> str:
        return condition_name(self.number, self.info.grid)

    @property
    def leaderboard(self) -> list[Row]:
        return ranked(self.trials)

    @property
    def telling_split(self) -> str:
        """The scored split that best predicts new data: test, else validation, else train."""
        column = "acc" if self.info.task.has_assignments else "objective"
        present = {row["split"] for row in self.summary if row[column] is not None}
        return next((split for split in ("test", "validation") if split in present), "train")

    @property
    def agreement(self) -> float:
        """The members' mean share of samples on which they voted for the consensus."""
        return sum(row["agreement"] for row in self.members) / len(self.members)

    def answer(self, name: str, split: str = "train") -> Row | None:
        rows = self.summary
        return next((row for row in rows if (row["answer"], row["split"]) == (name, split)), None)

    @property
    def estimate(self) -> Estimate | None:
        row = self.answer("consensus") or {}
        columns = ("estimated_acc", "estimated_acc_low", "estimated_acc_high", "estimated_from")
        return Estimate(*map(row.__getitem__, columns)) if row.get(columns[0]) is not None else None

    @property
    def caveat(self) -> Caveat | None:
        return (self.answer("consensus") or {}).get("caveat")

    @property
    def names(self) -> dict[int, str]:
        """Of the clusters that have one."""
        return {row["cluster"]: row["label"] for row in self.clusters if row.get("label")}

    @property
    def titles(self) -> dict[int, str | None]:
        """Of each cluster: the user's name, or else the one that was made for it."""
        return {row["cluster"]: row.get("label") or row.get("title") for row in self.clusters}

    @property
    def loses_to_kmeans(self) -> bool:
        """Whether the k-means baseline has a clearly better objective than the consensus."""
        found = {r["answer"]: r["objective"] for r in self.summary if r["split"] == "train"}
        own, baseline = found.get("consensus"), found.get("kmeans")
        if own is None or baseline is None or self.info.labels_choose or self.info.hints:
            return False
        return baseline > own + (CLEAR_GAIN if self.info.is_calibrated else CLEAR_LEAD)

    @property
    def shaky_clusters(self) -> list[int]:
        scored = [row for row in self.clusters if row["samples"] and row["stability"] is not None]
        return [row["cluster"] for row in scored if row["stability"] < LOW_STABILITY]

    @property
    def has_unequal_classes(self) -> bool:
        sizes = [row["training_samples"] for row in self.classes if row["split"] == "train"]
        return bool(sizes) and max(sizes) > UNEQUAL * min(sizes)


def _doubted_hints(tables: Tables) -> list[Row]:
    rows = tables.read("predictions")
    return (
        rows.filter(rows["suggested"].is_valid()).to_pylist()
        if "suggested" in rows.schema.names
        else []
    )


@dataclass(frozen=True)
class Overview:
    """What `show` and the report say of a whole sweep."""

    location: str
    manifest: Manifest
    state: str
    """`running`, `interrupted`, `finished` or `failed`."""

    seconds: float
    gpu_seconds: float
    core_seconds: float
    unfinished_trials: int
    conditions: list[ConditionOverview]
    has_report: bool
    resumes_from_its_file: bool
    """Not if it needs a user's modules or Python objects, or may have been submitted."""

    @property
    def trial_counts(self) -> str:
        trials = [row for condition in self.conditions for row in condition.trials]
        return trial_counts(trials, self.unfinished_trials)

    @property
    def cost(self) -> str:
        used = {"GPU-hours": self.gpu_seconds, "core-hours": self.core_seconds}
        spent = (f"{hours(seconds)} {unit}" for unit, seconds in used.items() if seconds)
        return ", ".join([duration(self.seconds), *spent])

    def resuming(self, purpose: str, options: list[str]) -> tuple[str, str]:
        """The words and the command for going on with these options."""
        options = ["--out", self.location, *options]
        if not self.resumes_from_its_file:
            return f"{purpose}, give the same command with:", shlex.join(options)
        file = Store(self.location).location_of(layout.SWEEP_FILE)
        return f"{purpose}:", shlex.join(["consweep", "run", file, *options])

    @classmethod
    def read(cls, store: Store) -> "Overview":
        manifest, status, holder = Manifest.read(store), Status.read(store), Holder.read(store)
        state: str = status.state
        if state == "unfinished":
            state = "running" if holder and holder.seems_alive else "interrupted"
        tables = Tables(store)
        names = ("trials", "ensemble", "summary", "classes", "clusters", "evidence", "tree")
        contents = [tables.read(name).to_pylist() for name in names]
        contents.append(_doubted_hints(tables) if any(c.hints for c in manifest.conditions) else [])
        conditions = [
            ConditionOverview(
                number,
                info,
                *([row for row in rows if row["condition"] == number] for rows in contents),
            )
            for number, info in enumerate(manifest.conditions)
        ]
        unfinished = sum(map(layout.is_own_file, store.sizes(layout.RUNNING)))
        gpu_seconds = max(status.gpu_seconds, device_seconds(contents[0], "gpu"))
        costs = (status.seconds, gpu_seconds, device_seconds(contents[0], "cpu"))
        has_report = store.exists(layout.REPORT)
        is_in_memory = any(IN_MEMORY in info.source for info in manifest.conditions)
        has_extras = is_in_memory or any(map(store.exists, (layout.PLUGINS, layout.STAGED)))
        facts = (has_report, store.is_local and not has_extras)
        return cls(store.location, manifest, state, *costs, unfinished, conditions, *facts)

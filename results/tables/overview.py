"""The state of a stored sweep and what a user should know about its answer."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from results.storage import layout
from results.storage.lease import Holder
from results.storage.manifest import IN_MEMORY, ConditionInfo, Manifest, Status
from results.storage.store import Store
from results.tables.parquet import Row, Tables
from results.tables.ranking import ranked
from results.tables.words import cluster_name, counted, duration, hours, listed

LOW_AGREEMENT = 0.7
LOW_MODEL_AGREEMENT = 0.85
LOW_STABILITY = 0.6
LIKE_NOISE = 0.6
"""Clusters that leak more than this share of what those of noise do have no gaps between them."""

CLEAR_LEAD = 0.02
CLEAR_GAIN = 0.05
"""In expected accuracy, which varies more between good answers than the other objectives."""

UNEQUAL = 1.5
MAX_NAMED = 8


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
    """One condition's rows of the small tables, and the warnings that follow from them."""

    number: int
    info: ConditionInfo
    trials: list[Row]
    members: list[Row]
    summary: list[Row]
    classes: list[Row]
    clusters: list[Row]
    evidence: list[Row]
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

    @property
    def warnings(self) -> list[str]:
        found = [f"Of the trials, {reason}" for reason in failure_reasons(self.trials)]
        if collapsed := sum(bool(row["collapsed"]) for row in self.trials):
            found.append(f"{collapsed} of the trials collapsed; they neither win nor vote.")
        if cut := sum(row["out_of_time"] for row in self.trials):
            found.append(f"The time budget cut {cut} of the trials short.")
        found += self._about_the_structure() + self._about_the_hints()
        for row in self.summary:
            if row["answer"] == "consensus" and row["split"] == "train":
                found += self._doubts_about(row)
            if row["answer"] == "runner_up":
                found.append(
                    f"Another answer is about as likely, and differs on {1 - row['agreement']:.0%} "
                    "of the samples. It is the column runner_up of the predictions. A few labels "
                    "would settle it: see `consweep ask`."
                )
            if row["answer"] == "model" and (row["agreement"] or 1) < LOW_MODEL_AGREEMENT:
                found.append(
                    f"The saved model follows the consensus on only {row['agreement']:.0%} of the "
                    "samples. For these samples, use the table of predictions."
                )
        for winner in {row["trial"] for row in self.summary if row["answer"] == "winner"}:
            found += self._missing_repeats_of(winner)
        return found

    def _about_the_structure(self) -> list[str]:
        if self.caveat == "discrete columns":
            names = (self.answer("consensus") or {})["repeated_columns"]
            columns = listed(f"'{name}'" for name in names)
            return [
                f"The clusters mostly repeat the values of {columns}, and no other column goes "
                "with them. To look for other groups, list that under data.ignore."
            ]
        another = "Another number may suit it; --clusters takes a range such as 2-10."
        texts = {
            "noise": f"At {self.info.clusters} clusters the data shows little or no structure: "
            f"they are hardly better separated than in noise. {another}",
            "no gaps": "The data has structure, but no clear gaps between these clusters, so their "
            f"borders are uncertain. {another}",
        }
        return [texts[self.caveat]] if self.caveat else []

    def _about_the_hints(self) -> list[str]:
        shown = [
            f"{row['id']} is '{row['hint']}' but looks like "
            f"'{cluster_name(row['suggested'], self.names.get(row['suggested']))}'"
            for row in self.doubted_hints[:MAX_NAMED]
        ]
        count, rest = (
            counted(len(self.doubted_hints), "hint"),
            "; …" * (len(self.doubted_hints) > MAX_NAMED),
        )
        kept = "Each is kept as you gave it. The column `suggested` of the predictions marks them."
        return [f"Check {count}: {'; '.join(shown)}{rest}. {kept}"] if shown else []

    def _missing_repeats_of(self, winner: int) -> list[str]:
        done = sum(row["repeat_of"] == winner and row["state"] == "complete" for row in self.trials)
        missing = f"Only {done} of the winner's {self.info.repeats} repeats are complete."
        return [missing] if done < self.info.repeats else []

    def _doubts_about(self, consensus: Row) -> list[str]:
        if self.info.task.trains_on_labels:
            never = f"The answer never predicts {consensus['empty_clusters']} of the classes."
            return [never] if consensus["empty_clusters"] else []
        doubts = []
        if empty := consensus["empty_clusters"]:
            doubts.append(f"The consensus leaves {empty} of {self.info.clusters} clusters empty.")
        if self.loses_to_kmeans:
            doubts.append(f"Plain k-means has a better {self.info.objective} than this answer.")
        if self.info.is_calibrated or self.info.hints or self.info.revision.edited:
            return doubts
        if len(self.members) == 1:
            doubts.append("Only one trial voted, so no other confirms it. Run more trials.")
        elif consensus["agreement"] < LOW_AGREEMENT:
            doubts.append(
                f"On average, a member agrees with the answer on only {consensus['agreement']:.0%} "
                "of the samples. Do not rely on these clusters."
            )
        if shaky := [f"cluster {number}" for number in self.shaky_clusters]:
            rest = [f"{len(shaky) - MAX_NAMED} more"] if shaky[MAX_NAMED:] else []
            doubts.append(
                f"Stability is below {LOW_STABILITY} for {listed([*shaky[:MAX_NAMED], *rest])}, "
                "which other good trials split or join."
            )
        return doubts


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
        states = Counter(row["state"] for condition in self.conditions for row in condition.trials)
        states["unfinished"] = self.unfinished_trials
        return ", ".join(f"{n} {state}" for state, n in sorted((+states).items())) or "none yet"

    @property
    def cost(self) -> str:
        used = {"GPU-hours": self.gpu_seconds, "core-hours": self.core_seconds}
        spent = (f"{hours(seconds)} {unit}" for unit, seconds in used.items() if seconds)
        return ", ".join([duration(self.seconds), *spent])

    @classmethod
    def read(cls, store: Store) -> "Overview":
        manifest, status, holder = Manifest.read(store), Status.read(store), Holder.read(store)
        state: str = status.state
        if state == "unfinished":
            state = "running" if holder and holder.seems_alive else "interrupted"
        tables = Tables(store)
        names = ("trials", "ensemble", "summary", "classes", "clusters", "evidence")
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

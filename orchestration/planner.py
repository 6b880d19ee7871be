"""Decides which trial to start next and which to stop. Knows nothing of Ray."""

import json
from collections import Counter

from orchestration.inputs import ConditionInput
from orchestration.jobs import Job, Report
from orchestration.ledger import Ledger
from orchestration.pruner import Pruner
from orchestration.study import Study
from results.tables import Row
from search_spaces.sweep import Condition, Sweep, most_trials
from training.seeds import derive_seed

FAILURES_TO_GIVE_UP = 4


class Planner:
    def __init__(self, sweep: Sweep, inputs: list[ConditionInput], ledger: Ledger) -> None:
        self._sweep = sweep
        self._inputs = inputs
        self._ledger = ledger
        self._studies = [Study(*pair) for pair in zip(sweep.conditions, inputs, strict=True)]
        self._pruner = Pruner(sweep.file.pruning) if sweep.file.pruning else None
        self._interrupted = sorted(ledger.unfinished.values(), key=lambda job: job.trial)
        self._failures_now: Counter[int] = Counter()
        self._catch_up()

    def _catch_up(self) -> None:
        """Rebuild the studies and the pruning state from the tables."""
        histories = self._ledger.histories()
        for row in self._ledger.rows:
            if row["role"] == "search":
                self._learn(row)
                if self._pruner:
                    history = histories[row["trial"]]
                    self._pruner.admits(row["trial"], row["condition"], row["method"], history)
        for job in self._interrupted:
            self._studies[job.condition].note_tried(job.method, job.parameters)
            if self._pruner and job.role == "search":
                # Its last report may have been written down but not yet judged.
                passed = histories[job.trial][:-1]
                self._pruner.admits(job.trial, job.condition, job.method, passed)

    def trials_to_start(self, *, has_time: bool) -> int:
        """Counts repeats too, which may have to wait for the search to end."""
        new = (
            self._searches_left(condition, has_time) + self._repeats_left(condition, has_time)
            for condition in self._sweep.conditions
        )
        return len(self._interrupted) + sum(new)

    def next_job(self, *, has_time: bool) -> Job | None:
        """Conditions take turns, so that a sweep that is cut short has looked at them all."""
        if self._interrupted:
            return self._interrupted.pop(0)
        for condition in sorted(self._sweep.conditions, key=self._searches_begun):
            is_searching = any(j.role == "search" for j in self._ledger.jobs_of(condition.number))
            if self._searches_left(condition, has_time):
                job = self._search_job(condition)
            elif self._repeats_left(condition, has_time) and not is_searching:
                job = self._repeat_job(condition)
            else:
                continue
            self._ledger.open(job)
            return job
        return None

    def may_go_on(self, job: Job, report: Report) -> bool:
        is_admitted = True
        if self._pruner and job.role == "search":
            is_admitted = self._pruner.admits(job.trial, job.condition, job.method, report.history)
        return is_admitted and not report.is_last

    def note_finished(self, row: Row) -> None:
        self._failures_now[row["condition"]] += row["state"] == "failed"
        if row["role"] == "search":
            self._learn(row)

    def _learn(self, row: Row) -> None:
        self._studies[row["condition"]].learn(row, self._parameters_of(row))

    def _parameters_of(self, row: Row) -> dict[str, object]:
        space = self._sweep.conditions[row["condition"]].spaces[row["method"]]
        return space.drawn_from({name: row[f"param_{name}"] for name in space.search})

    def _searches_begun(self, condition: Condition) -> int:
        return self._ledger.searches_of(condition.number).total()

    def _method_due(self, condition: Condition) -> str | None:
        begun = self._ledger.searches_of(condition.number)
        pool = self._inputs[condition.number].pool
        return next((s.method for s in pool if begun[s.method] < (s.quota or 0)), None)

    def _searches_left(self, condition: Condition, has_time: bool) -> int:
        rows = self._ledger.rows_of(condition.number)
        all_failed = all(row["state"] == "failed" for row in rows)
        if all_failed and self._failures_now[condition.number] >= FAILURES_TO_GIVE_UP:
            return 0
        # However short the time, each condition gets one trial, and so an answer.
        pool = self._inputs[condition.number].pool
        budget = most_trials(condition.trials, pool) if has_time else 1
        return max(0, budget - self._searches_begun(condition))

    def _repeats_left(self, condition: Condition, has_time: bool) -> int:
        if not has_time or not self._sweep.file.repeats:
            return 0
        number = condition.number
        is_searching = any(job.role == "search" for job in self._ledger.jobs_of(number))
        if is_searching or self._searches_left(condition, has_time):
            return self._sweep.file.repeats
        winner = self._ledger.winner(number)
        return len(self._unused_repeat_seeds(winner)) if winner else 0

    def _unused_repeat_seeds(self, winner: Row) -> list[int]:
        """A repeat that the time budget cut short is run again once there is time."""
        begun = [(r["repeat_of"], r["seed"]) for r in self._ledger.rows if not r["out_of_time"]]
        begun += [(job.repeat_of, job.seed) for job in self._ledger.unfinished.values()]
        seeds = (derive_seed(winner["seed"], "repeat", n) for n in range(self._sweep.file.repeats))
        return [seed for seed in seeds if (winner["trial"], seed) not in begun]

    def _search_job(self, condition: Condition) -> Job:
        trial, position = self._ledger.next_trial, self._searches_begun(condition)
        due = self._method_due(condition)
        proposal = self._studies[condition.number].propose(trial, position, due)
        pruning = self._sweep.file.pruning
        return Job(
            trial=trial,
            condition=condition.number,
            role="search",
            method=proposal.method,
            implementation=condition.spaces[proposal.method].implementation,
            seed=derive_seed(condition.seed, "trial", position),
            parameters=proposal.parameters,
            settings=proposal.settings.model_dump(),
            clusters=self._inputs[condition.number].clusters,
            objective=self._inputs[condition.number].objective,
            milestones=pruning.rungs if pruning else (),
        )

    def _repeat_job(self, condition: Condition) -> Job:
        winner = self._ledger.winner(condition.number)
        assert winner is not None
        return Job(
            trial=self._ledger.next_trial,
            condition=condition.number,
            role="repeat",
            repeat_of=winner["trial"],
            method=winner["method"],
            implementation=condition.spaces[winner["method"]].implementation,
            seed=self._unused_repeat_seeds(winner)[0],
            parameters=self._parameters_of(winner),
            settings=json.loads(winner["settings"]),
            clusters=self._inputs[condition.number].clusters,
            objective=self._inputs[condition.number].objective,
        )

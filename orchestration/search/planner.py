"""Decides which trial to start next and which to stop."""

from collections import Counter
from dataclasses import replace

from orchestration.inputs.condition_input import ConditionInput
from orchestration.search.copies import copying_conditions
from orchestration.search.packs import can_share_a_pass
from orchestration.search.pruner import Pruner
from orchestration.search.sampler import Proposal, Sampler
from orchestration.search.spec import TrialSpec, TrialUpdate
from orchestration.search.steering import Steering
from orchestration.search.trial_log import TrialLog
from results.tables.parquet import Row
from search_spaces.objective_list import label_free_scores
from search_spaces.space import Space
from search_spaces.sweep import Condition, Sweep, max_trials
from training.core.seeds import derive_seed

FAILURES_TO_GIVE_UP = 4
WELL_BEHIND = 0.04
"""As a share of the best objective."""


class Planner:
    """Proposes searched trials and repeats, and prunes. Its state is rebuilt from the tables."""

    def __init__(self, sweep: Sweep, inputs: list[ConditionInput], trial_log: TrialLog) -> None:
        self._sweep = sweep
        self._inputs = inputs
        self._trial_log = trial_log
        self._samplers = [
            Sampler(condition, data, sweep.file)
            for condition, data in zip(sweep.conditions, inputs, strict=True)
        ]
        self._pruner = Pruner(sweep.file.pruning) if sweep.file.pruning else None
        self._interrupted = sorted(trial_log.unfinished.values(), key=lambda spec: spec.trial)
        self._failures_now: Counter[int] = Counter()
        self._steerings = [Steering.of(data.hints) for data in inputs]
        self._copying = copying_conditions(sweep, trial_log)
        searched = [self._spec_of(row) for row in trial_log.rows if row["role"] == "search"]
        for spec in (*searched, *self._interrupted):
            self._samplers[spec.condition].note_tried(spec.method, spec.parameters)
        self._pools = [
            [self._with_room_for_its_plan(space, number) for space in data.pool]
            for number, data in enumerate(inputs)
        ]
        for number in range(len(inputs)):
            self._close_entries_behind(number)
        if self.trials_to_start(has_time=True):
            self._catch_up()

    def _with_room_for_its_plan(self, space: Space, condition: int) -> Space:
        """If its choices have changed, some of its trials are of combinations that are gone."""
        if space.plan is None:
            return space
        sampler, begun = self._samplers[condition], self._trial_log.searches_of(condition)
        untried = sum(not sampler.has_tried(space.method, each) for each in space.plan)
        return replace(space, quota=begun[space.method] + untried)

    def _close_entries_behind(self, condition: int) -> None:
        """An entry that has run out of `patience` gets no more trials."""
        for position, space in enumerate(pool := self._pools[condition]):
            if not (space.patience and (winner := self._trial_log.winner(condition))):
                continue
            bar = winner["objective"] - WELL_BEHIND * abs(winner["objective"])
            own = [r for r in self._trial_log.rows_of(condition) if r["method"] == space.method]
            scores = [row["objective"] for row in own[-space.patience :]]
            if len(own) >= space.patience and all(s is None or s < bar for s in scores):
                begun = self._trial_log.searches_of(condition)[space.method]
                pool[position] = replace(space, quota=begun)

    def _catch_up(self) -> None:
        """Rebuild the samplers and the pruning state from the tables."""
        histories = self._trial_log.histories()
        for row in self._trial_log.rows:
            if row["role"] == "search":
                self._learn(self._with_todays_hints(row))
                if self._pruner:
                    history = self._steered(row["condition"], histories[row["trial"]])
                    self._pruner.admits(row["trial"], row["condition"], row["method"], history)
        for spec in self._interrupted:
            if self._pruner and spec.role == "search":
                # Its last update may have been written down but not yet judged.
                passed = self._steered(spec.condition, histories[spec.trial][:-1])
                self._pruner.admits(spec.trial, spec.condition, spec.method, passed)

    def _with_todays_hints(self, row: Row) -> Row:
        steering = self._steerings[row["condition"]]
        found = self._trial_log.assignments_of(row["trial"]) if steering.hints else None
        return row if found is None else row | {"hint_acc": steering.hint_acc(found)}

    def _steered(self, condition: int, history: list[Row]) -> list[Row]:
        return list(map(self._steerings[condition].steered, history))

    def trials_to_start(self, *, has_time: bool) -> int:
        """Counts repeats too, which may have to wait for the search to end."""
        new = (
            self._searches_left(condition, has_time) + self._repeats_left(condition, has_time)
            for condition in self._sweep.conditions
        )
        return len(self._interrupted) + sum(new)

    def next_spec(self, *, has_time: bool) -> TrialSpec | None:
        """Conditions take turns, so that a sweep that is cut short has looked at them all."""
        if self._interrupted:
            return self._interrupted.pop(0)
        for condition in sorted(self._sweep.conditions, key=self._searches_begun):
            if self._searches_left(condition, has_time):
                trial, position = self._trial_log.next_trial, self._searches_begun(condition)
                sampler, due = self._samplers[condition.number], self._method_due(condition)
                spec = self._search_spec(condition, sampler.propose(trial, position, due))
            elif self._repeats_left(condition, has_time) and not self._is_searching(condition):
                spec = self._repeat_spec(condition)
            else:
                continue
            self._trial_log.open(spec)
            return spec
        return None

    def beside(self, lead: TrialSpec, *, has_time: bool) -> TrialSpec | None:
        """A trial that can share a pass with `lead`."""
        if self._interrupted:
            fitting = next((s for s in self._interrupted if can_share_a_pass(lead, s)), None)
            self._interrupted = [spec for spec in self._interrupted if spec is not fitting]
            return fitting
        if not (spec := self._new_beside(lead, has_time)):
            return None
        self._trial_log.open(spec)
        if can_share_a_pass(lead, spec):
            return spec
        self.put_back(spec)  # It leads the next pack.
        return None

    def _new_beside(self, lead: TrialSpec, has_time: bool) -> TrialSpec | None:
        condition = self._sweep.conditions[lead.condition]
        if self._searches_left(condition, has_time) and lead.role == "search":
            trial, position = self._trial_log.next_trial, self._searches_begun(condition)
            proposal = self._samplers[lead.condition].propose_beside(
                lead, trial, position, self._method_due(condition)
            )
            return self._search_spec(condition, proposal) if proposal else None
        if self._is_searching(condition) or self._searches_left(condition, has_time):
            return None
        return self._repeat_spec(condition) if self._repeats_left(condition, has_time) else None

    def put_back(self, spec: TrialSpec) -> None:
        """It was started, but is to be started again."""
        self._interrupted.append(spec)

    def observe(self, spec: TrialSpec, update: TrialUpdate) -> None:
        if self._pruner and spec.role == "search":
            history = self._steered(spec.condition, update.history)
            self._pruner.observe(spec.trial, spec.condition, spec.method, history)

    def may_go_on(self, spec: TrialSpec, update: TrialUpdate) -> bool:
        is_admitted = True
        if self._pruner and spec.role == "search":
            history = self._steered(spec.condition, update.history)
            is_admitted = self._pruner.admits(spec.trial, spec.condition, spec.method, history)
        return is_admitted and not update.is_last

    def note_finished(self, row: Row) -> None:
        self._failures_now[row["condition"]] += row["state"] == "failed"
        if row["role"] == "search":
            self._learn(row)
            self._close_entries_behind(row["condition"])

    def _learn(self, row: Row) -> None:
        steered = self._steerings[row["condition"]].steered(row)
        self._samplers[row["condition"]].learn(steered, self._spec_of(row).parameters)

    def _spec_of(self, row: Row) -> TrialSpec:
        space = self._sweep.conditions[row["condition"]].spaces[row["method"]]
        data = self._inputs[row["condition"]]
        return TrialSpec.of_row(row, space, data.clusters, data.objective.name)

    def _is_searching(self, condition: Condition) -> bool:
        return any(spec.role == "search" for spec in self._trial_log.specs_of(condition.number))

    def _searches_begun(self, condition: Condition) -> int:
        return self._trial_log.searches_of(condition.number).total()

    def _method_due(self, condition: Condition) -> str | None:
        begun = self._trial_log.searches_of(condition.number)
        pool = self._pools[condition.number]
        due = [space for space in pool if begun[space.method] < (space.quota or 0)]
        if due and due[0].plan:  # These take turns, so that a short budget still sees each kind.
            planned = (space for space in due if space.plan)
            return min(planned, key=lambda s: begun[s.method] / len(s.plan or ())).method
        return due[0].method if due else None

    def _searches_left(self, condition: Condition, has_time: bool) -> int:
        rows = self._trial_log.rows_of(condition.number)
        all_failed = all(row["state"] == "failed" for row in rows)
        has_given_up = all_failed and self._failures_now[condition.number] >= FAILURES_TO_GIVE_UP
        if has_given_up or condition.number in self._copying:
            return 0
        # However short the time, each condition gets one trial, and so an answer.
        pool = self._pools[condition.number]
        budget = max_trials(self._sweep.file.budget.trials, pool) if has_time else 1
        return max(0, budget - self._searches_begun(condition))

    def _repeats_left(self, condition: Condition, has_time: bool) -> int:
        if not has_time or not self._sweep.file.repeats or condition.number in self._copying:
            return 0
        if self._is_searching(condition) or self._searches_left(condition, has_time):
            return self._sweep.file.repeats
        winner = self._trial_log.winner(condition.number)
        return len(self._unused_repeat_seeds(winner)) if winner else 0

    def _unused_repeat_seeds(self, winner: Row) -> list[int]:
        """A repeat that the time budget cut short is run again once there is time."""
        begun = [(r["repeat_of"], r["seed"]) for r in self._trial_log.rows if not r["out_of_time"]]
        begun += [(spec.repeat_of, spec.seed) for spec in self._trial_log.unfinished.values()]
        seeds = (derive_seed(winner["seed"], "repeat", n) for n in range(self._sweep.file.repeats))
        return [seed for seed in seeds if (winner["trial"], seed) not in begun]

    def _search_spec(self, condition: Condition, proposal: Proposal) -> TrialSpec:
        trial, position = self._trial_log.next_trial, self._searches_begun(condition)
        pruning = self._sweep.file.pruning
        return TrialSpec(
            trial=trial,
            condition=condition.number,
            role="search",
            method=proposal.method,
            implementation=condition.spaces[proposal.method].implementation,
            seed=derive_seed(condition.seed, "trial", position),
            parameters=proposal.parameters,
            settings=proposal.parameters | proposal.settings.model_dump(),
            clusters=self._inputs[condition.number].clusters,
            objective=self._inputs[condition.number].objective.name,
            milestones=pruning.rungs if pruning else (),
            further_scores=label_free_scores(self._sweep.file),
            steering=self._steerings[condition.number],
        )

    def _repeat_spec(self, condition: Condition) -> TrialSpec:
        winner = self._trial_log.winner(condition.number)
        assert winner is not None
        changes = {
            "trial": self._trial_log.next_trial,
            "role": "repeat",
            "repeat_of": winner["trial"],
        }
        spec = self._spec_of(winner | changes | {"seed": self._unused_repeat_seeds(winner)[0]})
        spec.further_scores = label_free_scores(self._sweep.file)
        return spec

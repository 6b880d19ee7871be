"""Makes a new revision of a stored answer, or goes back to the one before."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from orchestration.earlier import KeptHint, stored_hints
from orchestration.revisions.answer import Answer
from orchestration.revisions.edited_tables import edited_answer
from orchestration.revisions.edits import Choice, Draft
from orchestration.revisions.older_answers import with_leaves
from orchestration.revisions.publishing import publish_answers
from orchestration.revisions.snapshots import Snapshot
from results.storage import layout
from results.storage.lease import Lease
from results.storage.manifest import ConditionInfo, Manifest, Status
from results.storage.store import Store
from results.tables.parquet import Tables
from training.core.errors import InputError


@dataclass(frozen=True)
class Editor:
    """For one condition of a sweep whose lease is held. Its methods return what they did."""

    store: Store
    manifest: Manifest
    number: int

    def edit(self, change: Callable[[Draft], str]) -> str:
        answer, hints = self._answer(), stored_hints(self.store, self.manifest)[self.number]
        draft = Draft(with_leaves(answer, Tables(self.store)), hints)
        entry = change(draft)
        draft.revision = draft.revision.after(entry)
        return self._revise(answer, hints, draft)

    def level(self, number: Choice) -> str:
        """Moves between levels all start from the answer before the first, so none loses a name."""
        answer, hints = self._answer(), stored_hints(self.store, self.manifest)[self.number]
        start, moves = Snapshot(answer, hints, self._info), answer.revision.level_moves
        if moves:
            start = Snapshot.before(answer, self.store, self.number, moves)
        draft = Draft(with_leaves(start.answer, Tables(self.store)), start.hints)
        entry = draft.level(number)
        if not (moves or draft.regrouped):
            raise InputError(f"The clusters are level {number} already.")
        log = [*answer.revision.log, entry]
        draft.revision = draft.revision.model_copy(update={"log": log, "level_moves": moves + 1})
        return self._revise(answer, hints, draft)

    def _revise(self, before: Answer, hints: list[KeptHint], draft: Draft) -> str:
        edited = edited_answer(draft, Tables(self.store), self.number)
        Snapshot(before, hints, self._info).write(self.store, self.number)
        self._publish(edited, draft.hints)
        return f"Revision {len(edited.revision.log)}: {edited.revision.log[-1]}"

    @property
    def _info(self) -> ConditionInfo:
        return self.manifest.conditions[self.number]

    def undo(self) -> str:
        answer, info = self._answer(), self._info
        if not (log := answer.revision.log):
            advice = " Its first run had hints; `--hints none` drops them." if info.hints else ""
            raise InputError(f"There is nothing to undo in {self.store.location}.{advice}")
        earlier = Snapshot.before(answer, self.store, self.number)
        info.data = earlier.info.data
        self._publish(earlier.answer, earlier.hints)
        self.store.delete(layout.revision_file(self.number, len(log) - 1))
        said = f"Undid revision {len(log)}: {log[-1]}"
        if earlier.answer.revision.trials in (None, answer.revision.trials):
            return said
        return f"{said}\nThis answer is from before the latest trials. The same `run` adds them."

    def _answer(self) -> Answer:
        task = self._info.task
        if task.trains_on_labels:
            raise InputError(
                f"{self.store.location} holds a {task.product}, which has no clusters."
            )
        return Answer.read(self.store, self.manifest, self.number)

    def _publish(self, answer: Answer, own_hints: list[KeptHint]) -> None:
        hints, state = stored_hints(self.store, self.manifest), Status.read(self.store).state
        hints[self.number] = own_hints
        publish_answers(self.store, self.manifest, hints, {self.number: answer}, state)


@contextlib.contextmanager
def editor_of(store: Store, condition: int | str | None) -> Iterator[Editor]:
    number = Manifest.read(store).condition_number(condition)
    with Lease(store):
        store.finish_pending_writes()
        yield Editor(store, Manifest.read(store), number)

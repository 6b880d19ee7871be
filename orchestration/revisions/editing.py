"""Makes a new revision of a stored answer, or goes back to the one before."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from orchestration.earlier import KeptHint, stored_hints
from orchestration.revisions.answer import Answer
from orchestration.revisions.edited_tables import edited_answer
from orchestration.revisions.edits import Draft
from orchestration.revisions.publishing import publish_answers
from orchestration.revisions.snapshots import Snapshot
from results.storage import layout
from results.storage.lease import Lease
from results.storage.manifest import Manifest, Status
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
        answer, info = self._answer(), self.manifest.conditions[self.number]
        hints = stored_hints(self.store, self.manifest)[self.number]
        draft = Draft(answer, hints)
        entry = change(draft)
        draft.revision = draft.revision.after(entry)
        edited = edited_answer(draft, Tables(self.store), self.number)
        Snapshot(answer, hints, info).write(self.store, self.number)
        self._publish(edited, draft.hints)
        return f"Revision {len(edited.revision.log)}: {entry}"

    def undo(self) -> str:
        answer, info = self._answer(), self.manifest.conditions[self.number]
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
        task = self.manifest.conditions[self.number].task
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

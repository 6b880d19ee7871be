"""What a run's hints mean, given the answer and the hints that the sweep has already."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from orchestration.earlier import KeptHint
from orchestration.revisions.answer import Answer, rows_of
from orchestration.revisions.snapshots import Snapshot
from results.storage.manifest import Manifest, Revision
from results.storage.store import Store
from results.tables.words import cluster_name, counted
from training.core.errors import InputError

CORRECTIONS_SHARE = 0.8
MIN_CORRECTIONS = 4
"""New hints are corrections if so many of them, and that share, contradict the answer."""


def carried_on(
    given: list[KeptHint],
    stored: list[KeptHint],
    store: Store,
    condition: int,
    revision: Revision,
    note: Callable[[str], None],
) -> list[KeptHint]:
    """Hints that were given before keep what edits made of them. `revision` may gain names."""
    answer = rows_of(store, "predictions", condition).filter(pc.field("split") == "train")
    if not len(answer):
        return given
    before, spellings = {hint.sample: hint for hint in stored}, _spellings(answer, revision)
    hints, new = list[KeptHint](), list[KeptHint]()
    for hint in given:
        old = before.get(hint.sample)
        if old and hint.label.casefold() in (old.label.casefold(), old.meaning.casefold()):
            hints.append(old._replace(id=hint.id))
        else:
            name = spellings.get(hint.label.casefold(), hint.label)
            (hints if old else new).append(hint._replace(name=None if name == hint.label else name))
    _name_clusters_that_hints_cite([*hints, *new], answer, revision)
    hints += _with_corrections_marked(new, answer, revision)
    absent = [before[sample] for sample in before.keys() - {hint.sample for hint in given}]
    corrections = sum(hint.role == "correction" for hint in hints)
    if absent and corrections >= CORRECTIONS_SHARE * len(hints):
        note(f"These hints correct the answer, so the {len(absent):,} earlier one(s) stay.")
        hints += absent
    elif absent:
        note(f"{len(absent):,} earlier hint(s) are not among these, and are dropped.")
    return sorted(hints, key=lambda hint: hint.sample)


def _names_in(answer: pa.Table) -> dict[int, str | None]:
    distinct = answer.group_by(["cluster", "label"]).aggregate([]).to_pylist()
    return {row["cluster"]: row["label"] for row in distinct}


def _spellings(answer: pa.Table, revision: Revision) -> dict[str, str]:
    """A hint may call a cluster by its name, by an earlier one, or as `cluster 3`."""
    names = _names_in(answer)
    by_number = {cluster_name(n, None): cluster_name(n, name) for n, name in names.items()}
    present = {name.casefold(): name for name in names.values() if name}
    return by_number | revision.former_names | present


def _name_clusters_that_hints_cite(
    hints: list[KeptHint], answer: pa.Table, revision: Revision
) -> None:
    names, meanings = _names_in(answer), {hint.meaning for hint in hints}
    for number in (number for number, name in names.items() if name is None):
        if cluster_name(number, None) in meanings.difference(names.values()):
            revision.names[number] = cluster_name(number, None)


def _with_corrections_marked(
    new: list[KeptHint], answer: pa.Table, revision: Revision
) -> list[KeptHint]:
    """Corrections are all exceptions. As ordinary labels they would turn the answer around."""
    names = {*_names_in(answer).values(), *revision.names.values()}
    clusters = answer["cluster"].take(pa.array([hint.sample for hint in new], pa.int64()))
    now = _names_in(answer) | revision.names
    contradict = [
        hint.meaning in names and now[cluster] != hint.meaning
        for hint, cluster in zip(new, clusters.to_pylist(), strict=True)
    ]
    if sum(contradict) < max(MIN_CORRECTIONS, CORRECTIONS_SHARE * len(new)):
        return new
    pairs = zip(new, contradict, strict=True)
    return [hint._replace(role="correction") if is_one else hint for hint, is_one in pairs]


def differ(hints: list[KeptHint], stored: list[KeptHint]) -> bool:
    return [(h.sample, h.meaning) for h in hints] != [(h.sample, h.meaning) for h in stored]


def as_revision(
    answer: Answer, hints: list[KeptHint], stored: list[KeptHint], store: Store, condition: int
) -> Answer:
    """Log a run with new hints, and keep the answer that it replaces."""
    manifest = Manifest.read(store)
    with contextlib.suppress(InputError):  # There is none.
        before = Answer.read(store, manifest, condition)
        Snapshot(before, stored, manifest.conditions[condition]).write(store, condition)
        old, new = (each.trained["cluster"].to_numpy() for each in (before, answer))
        counts = (len(set(old)), len(set(new)))
        entry = (
            f"{counted(len(hints), 'hint')} in place of {len(stored):,}; {(old != new).sum():,} of "
            f"{len(new):,} samples changed cluster"
        ) + ("" if counts[0] == counts[1] else ", and {:,} clusters became {:,}".format(*counts))
        return replace(answer, revision=answer.revision.after(f"{entry}."))
    return answer

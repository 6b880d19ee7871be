"""What a run's hints mean, given the answer and the hints that the sweep has already."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.earlier import KeptHint, spelling_key
from orchestration.revisions.answer import Answer, rows_of
from orchestration.revisions.snapshots import Snapshot
from results.storage.manifest import Manifest, Revision
from results.storage.store import Store
from results.tables.words import cluster_name, counted
from training.answer.hints.groups import Groups, Roles
from training.answer.numbering import numbered_like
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
    before = {hint.sample: hint for hint in stored}
    repeated = {h.sample: before[h.sample] for h in given if _repeats(h, before.get(h.sample))}
    # Where earlier hints come with names that have since changed, so do the new ones beside them.
    as_in_file = {
        spelling_key(h.label): repeated[h.sample].meaning for h in given if h.sample in repeated
    }
    spellings = _spellings(answer, revision) | as_in_file
    fresh = [_with_its_meaning(h, spellings) for h in given if h.sample not in repeated]
    for label, name in {(h.label, h.name) for h in fresh if h.name}:
        if spelling_key(label) != spelling_key(name):
            note(f"The hint '{label}' is read as '{name}', which that cluster is now called.")
    _name_clusters_that_hints_cite(fresh, answer, revision)
    absent = [before[sample] for sample in before.keys() - {hint.sample for hint in given}]
    # A round of `ask` repeats the earlier hints, and a few of its rows may all be wrong by chance.
    least = MIN_CORRECTIONS if repeated else 1
    new = _with_corrections_marked(
        [h for h in fresh if h.sample not in before], answer, revision, least
    )
    hints = [*repeated.values(), *(hint for hint in fresh if hint.sample in before), *new]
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


def _repeats(hint: KeptHint, old: KeptHint | None) -> bool:
    return old is not None and spelling_key(hint.label) in map(
        spelling_key, (old.label, old.meaning)
    )


def _spellings(answer: pa.Table, revision: Revision) -> dict[str, str]:
    """A hint may call a cluster by its name, by an earlier one, or as `cluster 3`."""
    names = _names_in(answer)
    by_number = {cluster_name(n, None): cluster_name(n, name) for n, name in names.items()}
    former = {old: by_number.get(new, new) for old, new in revision.former_names.items()}
    return by_number | former | {spelling_key(name): name for name in names.values() if name}


def _with_its_meaning(hint: KeptHint, spellings: dict[str, str]) -> KeptHint:
    key = spelling_key(hint.label)
    if key not in spellings and re.fullmatch(r"cluster \d+", key):
        raise InputError(
            f"hints: the row '{hint.id}' has '{hint.label}', but there is no such cluster."
        )
    name = spellings.get(key, hint.label)
    return hint._replace(name=None if name == hint.label else name)


def _name_clusters_that_hints_cite(
    hints: list[KeptHint], answer: pa.Table, revision: Revision
) -> None:
    names, meanings = _names_in(answer), {hint.meaning for hint in hints}
    for number in (number for number, name in names.items() if name is None):
        if cluster_name(number, None) in meanings.difference(names.values()):
            revision.names[number] = cluster_name(number, None)


def _with_corrections_marked(
    new: list[KeptHint], answer: pa.Table, revision: Revision, least: int
) -> list[KeptHint]:
    """Corrections are all exceptions. As ordinary labels they would turn the answer around."""
    names = {*_names_in(answer).values(), *revision.names.values()}
    clusters = answer["cluster"].take(pa.array([hint.sample for hint in new], pa.int64()))
    now = _names_in(answer) | revision.names
    contradict = [
        hint.meaning in names and now[cluster] != hint.meaning
        for hint, cluster in zip(new, clusters.to_pylist(), strict=True)
    ]
    if sum(contradict) < max(least, CORRECTIONS_SHARE * len(new)):
        return new
    pairs = zip(new, contradict, strict=True)
    return [hint._replace(role="correction") if is_one else hint for hint, is_one in pairs]


def roles_of(hints: list[KeptHint]) -> Roles:
    roles = np.array([hint.role for hint in hints])
    return Roles(is_correction=roles == "correction", teaches=roles != "own row")


def in_stored_numbers(
    groups: Groups, previous: np.ndarray, unused: int, revision: Revision
) -> Groups:
    """`revision` follows. `unused` is the first number that no cluster has had."""
    groups = numbered_like(groups, previous, unused)
    living, own_names = np.unique(groups.assignments).tolist(), set(revision.names.values())
    revision.names = {number: name for number, name in groups.names.items() if name in own_names}
    revision.edited = [number for number in revision.edited if number in living]
    revision.clusters = max(unused, living[-1] + 1)
    return groups


def about_hints(hints: int, earlier: int, old: np.ndarray, new: np.ndarray) -> str:
    """For the log. `old` and `new` have each sample's cluster."""
    counts = (len(set(old)), len(set(new)))
    return (
        f"{counted(hints, 'hint')} in place of {earlier:,}; {(old != new).sum():,} of "
        f"{len(new):,} samples changed cluster"
    ) + ("." if counts[0] == counts[1] else ", and {:,} clusters became {:,}.".format(*counts))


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
        entry = about_hints(len(hints), len(stored), old, new)
        return replace(answer, revision=answer.revision.after(entry))
    return answer

"""Hints for an updated sweep. Its rows' features are not stored, so whole leaves learn them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from orchestration.earlier import KeptHint
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.hints import given_hints
from orchestration.progress import ProgressCallback
from orchestration.revisions.answer import Answer, rows_of, with_columns
from orchestration.revisions.editing import Editor
from orchestration.revisions.edits import Draft
from orchestration.revisions.new_hints import (
    about_hints,
    carried_on,
    differ,
    in_stored_numbers,
    roles_of,
)
from results.storage.manifest import Manifest
from results.storage.store import Store
from search_spaces.sweep import Condition, Sweep
from training.answer.hints.groups import Groups, with_hints
from training.answer.hints.labels import Hints
from training.answer.hints.similarity import Similarity, diffused_noise
from training.answer.leaves import Leaves
from training.answer.model_file import leaf_centres_of, with_leaf_centres
from training.answer.tree import Tree
from training.clustering.metrics import contingency
from training.core.errors import InputError
from training.data.source import Source

DIFFUSION_STEPS = 4


def apply_hints(store: Store, sweep: Sweep, given: InMemory, callback: ProgressCallback) -> Store:
    """What `run` does with an updated sweep, whose lease is held."""
    manifest = Manifest.read(store)
    if given.hints is None and not sweep.file.data.hints_source:
        raise InputError(
            f"{store.location} has rows from `consweep update`, which its trials never saw, so it "
            "takes only --hints, edits and further updates. To search anew, choose another --out."
        )
    for condition, info in zip(sweep.conditions, manifest.conditions, strict=False):
        if info.updates:
            editor = Editor(store, manifest, condition.number)
            callback.note(editor.edit(partial(_learn, store, condition, given, callback)))
    return store


def _learn(
    store: Store, condition: Condition, given: InMemory, callback: ProgressCallback, draft: Draft
) -> str:
    rows, before, earlier = draft.answer.trained, draft.assignments, draft.hints
    read = _read(draft.answer, rows_of(store, "contents", condition.number), condition, given)
    draft.hints = carried_on(read, earlier, store, condition.number, draft.revision, callback.note)
    if not differ(draft.hints, earlier):
        raise InputError(f"{store.location} has these hints already.")
    hints = Hints.of([hint.sample for hint in draft.hints], [hint.meaning for hint in draft.hints])
    start = Groups(before, rows["confidence"].to_numpy(), draft.revision.names)
    groups = with_hints(
        start, draft.revision.edited, hints, roles_of(draft.hints), _similarity(draft)
    )
    groups = in_stored_numbers(groups, before, draft.grouping.columns, draft.revision)
    _regroup(draft, groups, hints)
    return about_hints(len(draft.hints), len(earlier), before, draft.assignments)


def _read(
    answer: Answer, contents: pa.Table, condition: Condition, given: InMemory
) -> list[KeptHint]:
    rows = answer.trained
    source = Source("the updated sweep", len(rows), positions=rows["row"].to_numpy())
    if not rows["id"].equals(rows["row"].cast(pa.string())):
        source.identify("id", rows["id"])
    labels = given_hints(source, condition.data, given.hints)
    assert labels is not None
    hinted = np.flatnonzero(labels.is_valid())
    columns = (each.take(hinted).to_pylist() for each in (rows["id"], labels, contents["digest"]))
    return list(map(KeptHint, hinted.tolist(), *columns))


def _similarity(draft: Draft) -> Similarity:
    """Of the rows, each of which stands at its leaf's centre."""
    leaves, centres = draft.leaves, leaf_centres_of(draft.answer.model)
    diffused = diffused_noise(csr_array(draft.stored.leaves.links), DIFFUSION_STEPS)[leaves]
    return Similarity.of(
        [draft.assignments], np.ones(1), diffused, [lambda rows: centres[leaves[rows]]]
    )


def _regroup(draft: Draft, groups: Groups, hints: Hints) -> None:
    """A leaf goes with most of its rows. A hinted row goes to a leaf of its own cluster."""
    after, grouping, before = groups.assignments, draft.grouping, draft.assignments
    votes = contingency(draft.leaves, after, (len(grouping.clusters), after.max() + 1))
    has_rows = votes.any(axis=1)
    kept = np.where(np.isin(grouping.clusters, after), grouping.clusters, after[0])
    clusters = np.where(has_rows, votes.argmax(axis=1), kept)
    for row in hints.rows:
        if clusters[leaf := draft.leaves[row]] != after[row]:
            if after[row] not in clusters[has_rows]:
                _copy_leaf(draft, leaf)
                clusters, has_rows = np.append(clusters, after[row]), np.append(has_rows, True)
            own = np.flatnonzero((clusters == after[row]) & has_rows)
            draft.leaves[row] = draft.stored.leaves.closest(leaf, own)
    draft.assignments, grouping.clusters = clusters[draft.leaves], clusters.tolist()
    grouping.names, grouping.columns = dict(groups.names), draft.revision.clusters
    moved = before != draft.assignments
    draft.regrouped |= {*before[moved].tolist(), *draft.assignments[moved].tolist()}
    draft.is_hinted = np.isin(np.arange(len(after)), hints.rows)
    sizes = np.bincount(draft.leaves, minlength=len(clusters))
    tree = Tree.grown(Leaves(sizes, draft.stored.leaves.links), clusters)
    suggested = list(map(groups.suggestions.get, range(len(after))))
    predictions = with_columns(
        draft.answer.trained, confidence=groups.confidence, suggested=suggested
    )
    draft.answer = replace(draft.answer, tables=draft.answer.tables | {"predictions": predictions})
    draft.stored = replace(draft.stored, tree=tree)


def _copy_leaf(draft: Draft, leaf: int) -> None:
    """For a label that wins no leaf. It holds only hinted rows, and the model never picks it."""
    centres, stored = leaf_centres_of(draft.answer.model), draft.stored
    order = np.append(np.arange(len(centres)), leaf)
    draft.answer = replace(
        draft.answer, model=with_leaf_centres(draft.answer.model, centres[order])
    )
    draft.grouping.outputs.append(draft.grouping.outputs[leaf])

    def with_empty_row(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, 0 * values[:1]])

    conditions = stored.conditions
    draft.stored = replace(
        stored,
        leaves=Leaves(
            with_empty_row(stored.leaves.sizes), stored.leaves.links[np.ix_(order, order)]
        ),
        profiles=[replace(each, sums=with_empty_row(each.sums)) for each in stored.profiles],
        conditions=conditions and replace(conditions, counts=with_empty_row(conditions.counts)),
    )

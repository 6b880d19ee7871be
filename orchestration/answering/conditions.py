"""Decides which conditions need a new answer, and has those made."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from orchestration.answering.basis import Basis
from orchestration.answering.contents import contents_of, thumbnails_in, with_contents
from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.words import with_words
from orchestration.earlier import stored_hints
from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.loader import with_graphs
from orchestration.progress import ProgressCallback
from orchestration.revisions.answer import Answer, columns_like, rows_of
from orchestration.revisions.new_hints import as_revision, differ
from orchestration.revisions.titling import with_tree
from orchestration.search.trial_log import TrialLog
from results.storage import layout
from results.storage.manifest import Manifest
from search_spaces.sweep import Sweep
from training.answer.model_file import grouping_of

RunEnsemble = Callable[[FinishedTrials, list[ConditionInput]], Answer]


def new_answers(
    sweep: Sweep,
    inputs: list[ConditionInput],
    trial_log: TrialLog,
    run_ensemble: RunEnsemble,
    callback: ProgressCallback,
) -> dict[int, Answer]:
    """By condition, for those that have a usable trial."""
    store, answers = trial_log.store, {}
    stored, members = stored_hints(store, Manifest.read(store)), sweep.file.ensemble.members
    for condition in (each for each in sweep.conditions if trial_log.winner(each.number)):
        number, counts = condition.number, (condition.number, len(inputs)) if inputs[1:] else ()
        trials = FinishedTrials(condition, inputs[number], trial_log, members)
        has_new_hints = differ(inputs[number].kept_hints, stored[number])
        if not has_new_hints and _is_as_the_user_left_it(trials):
            continue
        if has_new_hints and _needs_no_graph(trials):
            trials = replace(trials, is_round_of_hints=True)
        else:
            inputs = with_graphs(inputs, callback)
            trials = replace(trials, data=inputs[number])
        callback.working("Combining the best trials and fitting the model", *counts)
        answer = _described(run_ensemble(trials, inputs), trials, callback)
        if has_new_hints:
            answer = as_revision(answer, trials.data.kept_hints, stored[number], store, number)
        answers[number] = answer
    return answers


def _described(answer: Answer, trials: FinishedTrials, callback: ProgressCallback) -> Answer:
    data = trials.data
    if data.source is None:
        return answer
    answer = with_words(answer, data)
    if not trials.condition.task.trains_on_labels:
        answer = with_tree(answer, grouping_of(answer.model))
    stored = rows_of(trials.trial_log.store, "contents", trials.condition.number)
    is_current = np.array_equal(stored["row"], data.train.rows)
    thumbnails = thumbnails_in(stored) if is_current else {}
    columns = contents_of(
        answer, data.source, data.samples, data.preprocessing.layout, thumbnails, callback
    )
    return with_contents(answer, columns_like(stored, columns, answer.trained))


def _is_as_the_user_left_it(trials: FinishedTrials) -> bool:
    """Making a revised answer again could move rows that no change of the user's explains."""
    store, number, revision = trials.trial_log.store, trials.condition.number, trials.revision
    if not revision.log or revision.trials != trials.fingerprint:
        return False
    tables = ("predictions", "ensemble", "summary", "clusters", "tree", "samples", "contents")
    has_model = store.sizes("models").get(layout.model_file(number))
    return bool(has_model) and all(len(rows_of(store, table, number)) for table in tables)


def _needs_no_graph(trials: FinishedTrials) -> bool:
    """Without hints, and on a test split, the objective scores the answer."""
    data = trials.data
    return bool(data.hints and not data.held_out and Basis.stored(trials))

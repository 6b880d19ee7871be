"""Adds what embedded views say of each cluster. Only the driver holds the texts themselves."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from orchestration.inputs.condition_input import ConditionInput
from orchestration.revisions.answer import Answer, rows_like
from training.answer.cluster_profiles.words import count_profiles
from training.answer.model_file import grouping_of


def with_words(answer: Answer, data: ConditionInput) -> Answer:
    """Telling words or sparse columns go into `features`."""
    source, stored, trained = data.source, answer.leaves, answer.trained
    if source is None or stored is None or not data.preprocessing.embedded:
        return answer
    leaves, sizes = pc.coalesce(trained["leaf"], trained["cluster"]).to_numpy(), stored.leaves.sizes
    counts = count_profiles(source, data.samples, data.preprocessing, leaves, len(sizes))
    pruned = [profile.pruned(sizes, list(stored.tree.levels)) for profile in counts]
    stored = replace(stored, profiles=[*stored.profiles, *pruned])
    rows = stored.features(np.array(grouping_of(answer.model).clusters))
    features = rows_like(answer.tables["features"], rows, trained)
    return replace(answer, tables=answer.tables | {"features": features}, leaves=stored)

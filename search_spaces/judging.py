"""What a condition's trials are ranked by, as far as that is known without the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from search_spaces.space import Space
from training.errors import InputError
from training.objectives import Objective, uses_labels

ASK_FOR_CLUSTERS = "Say how many clusters to find in your data, with --clusters K or data.clusters."


@dataclass(frozen=True)
class Judging:
    classifies: bool
    with_labels: Objective | None
    """The objective if the data has labels, unless they may only add scores."""

    needs_labels: bool

    @classmethod
    def of(cls, objective: Objective | Literal["auto"], spaces: Mapping[str, Space]) -> "Judging":
        kinds = {name: space.method_class for name, space in spaces.items()}
        classifiers = [name for name, kind in kinds.items() if kind.classifies]
        if classifiers and (others := [name for name in kinds if name not in classifiers]):
            raise InputError(
                f"methods: {classifiers[0]} trains on labels and {others[0]} does not, so they "
                "cannot compete or vote together. Compare them with `grid: {method: [...]}`."
            )
        if objective != "auto" and uses_labels(objective):
            return cls(bool(classifiers), objective, needs_labels=True)
        if classifiers and objective != "auto":
            raise InputError(
                f"objective: {classifiers[0]} trains on labels, so '{objective}', which is for "
                "label-free runs, cannot rank it. Use balanced_acc."
            )
        if classifiers:
            return cls(True, "balanced_acc", needs_labels=True)
        is_probed = objective == "auto" and all(kind.learns_features for kind in kinds.values())
        return cls(False, "knn_acc" if is_probed else None, needs_labels=False)

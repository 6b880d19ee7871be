"""A user's plain function, or any scikit-learn clusterer, as a method that only fits."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from pydantic import create_model

from training.clustering.embeddings import MAX_FITTED_ROWS, Assign, by_nearest
from training.core.errors import InputError
from training.core.plugins import check_is_own_function
from training.core.sampling import sampled_rows
from training.learning.methods.base import BaseMethod
from training.learning.methods.classical import FitMethod, FitSettings

_COUNT_NAMES = ("clusters", "n_clusters", "n_components")
_SEED_NAMES = ("seed", "random_state")
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Wrapped(FitMethod):
    """Fits to a sample of rows. Noise, and the rows of surplus clusters, join their nearest."""

    all_readouts = ("labels",)
    reference: ClassVar[str]
    cluster: ClassVar[Callable[..., Any]]
    parameter_names: ClassVar[tuple[str, ...]]
    count_name: ClassVar[str | None]
    seed_name: ClassVar[str | None]

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        x, clusters = features[sampled_rows(len(features), MAX_FITTED_ROWS)], self.problem.clusters
        arguments = {name: getattr(self.settings, name) for name in self.parameter_names}
        for name, value in ((self.count_name, clusters), (self.seed_name, seed)):
            arguments |= {name: value} if name else {}
        labels = np.asarray(type(self).cluster(x.copy(), **arguments))
        if labels.shape != (len(x),) or labels.dtype.kind not in "iub":
            raise ValueError(
                f"{self.reference} must return one whole number for each of the {len(x):,} rows, "
                f"not {labels.dtype} of shape {labels.shape}."
            )
        found, sizes = np.unique(labels[labels >= 0], return_counts=True)
        largest = np.sort(found[np.argsort(-sizes, kind="stable")[:clusters]])
        if not len(largest):
            return lambda rows: np.zeros(len(rows), int)  # It then counts as collapsed.
        is_kept = np.isin(labels, largest)
        numbers = np.searchsorted(largest, labels[is_kept])
        return by_nearest(x[is_kept], numbers, self.problem.samples)


def is_wrappable(found: object) -> bool:
    if inspect.isclass(found):
        return hasattr(found, "fit_predict") and not issubclass(found, BaseMethod)
    return inspect.isfunction(found)


@cache
def wrapped(reference: str, found: Callable[..., Any]) -> type[Wrapped]:
    """Each parameter whose default is a plain value becomes a setting."""
    parameters = list(inspect.signature(found).parameters.values())
    cluster: Callable[..., Any] = partial(_fit_predict, found)
    if not inspect.isclass(found):
        check_is_own_function(reference, found)
        if not parameters:
            raise InputError(f"{reference} must take the samples as its first argument.")
        cluster, parameters = found, parameters[1:]
    defaults = {p.name: p.default for p in parameters if p.kind in _NAMED}
    count_name, seed_name = (
        next((name for name in names if name in defaults), None)
        for names in (_COUNT_NAMES, _SEED_NAMES)
    )
    own = {name: value for name, value in defaults.items() if name not in (count_name, seed_name)}
    for name, default in own.items():
        if default is inspect.Parameter.empty:
            raise InputError(f"{reference}: its parameter '{name}' needs a default.")
        if hasattr(FitSettings, name) or name in FitSettings.model_fields:
            if inspect.isfunction(found):
                raise InputError(f"{reference}: '{name}' is a setting of every method. Rename it.")
            own[name] = inspect.Parameter.empty
    fields: dict[str, Any] = {name: (Any, value) for name, value in own.items() if _is_plain(value)}
    members = {
        "Settings": create_model("WrappedSettings", __base__=FitSettings, **fields),
        "reference": reference,
        "cluster": staticmethod(cluster),
        "parameter_names": tuple(fields),
        "count_name": count_name,
        "seed_name": seed_name,
    }
    return type(found.__name__, (Wrapped,), members)


def _fit_predict(estimator: Callable[..., Any], x: np.ndarray, /, **arguments: Any) -> Any:
    return estimator(**arguments).fit_predict(x)


def _is_plain(value: object) -> bool:
    """JSON, in which settings are stored, has no infinity."""
    is_finite = not isinstance(value, float) or bool(np.isfinite(value))
    return isinstance(value, bool | int | float | str | None) and is_finite

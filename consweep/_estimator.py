"""A sweep as a scikit-learn estimator."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from consweep._models import load
from consweep._running import run
from search_spaces.loading import SweepSource
from training.answer.predictor import NO_CLUSTER
from training.core.errors import InputError


class SweepClustering(ClusterMixin, TransformerMixin, BaseEstimator):
    """Clusters by running a sweep. `fit` never looks at `y`.

    Args:
        n_clusters: How many clusters to find, or a range such as "5-15" to choose from.
        sweep: As for `consweep.run`, like `trials` and `overrides`. It may not have a grid.
        out: Where to keep the sweep. By default it is deleted after `fit`, so that clones can be
            fitted to other data.
        random_state: The sweep's seed.
        verbose: Whether to show progress.
        address: As for `consweep.run`; "none" runs the trials in this process.

    Attributes:
        labels_: The consensus cluster of each training sample, or -1 if it could not be read.
        confidence_: As in the `predictions` table: the chance that this cluster is right.
        n_features_in_, feature_names_in_: Of a matrix or a DataFrame, as in scikit-learn.
        trials_: The `trials` table.
        model_: The `consweep.Model` behind `predict`, `predict_proba` and `transform`.
    """

    address: str | None = None  # An estimator from an earlier release's pickle has none of its own.

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        sweep: SweepSource = "concurl",
        trials: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        out: str | os.PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        address: str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.sweep = sweep
        self.trials = trials
        self.overrides = overrides
        self.out = out
        self.random_state = random_state
        self.verbose = verbose
        self.address = address

    def fit(self, X: Any, y: Any = None) -> Self:
        if X is None:
            raise InputError("No data was given.")
        X = self._checked(X, is_fitting=True)
        with contextlib.ExitStack() as stack:
            result = run(
                self.sweep,
                data=X,
                clusters=2 if self.n_clusters == 1 else self.n_clusters,
                trials=self.trials,
                seed=self._seed(),
                overrides=self.overrides,
                out=self.out or stack.enter_context(tempfile.TemporaryDirectory()),
                progress=self.verbose,
                address=self.address,
            )
            self.model_ = load(result)
            self.trials_ = result.trials
            predictions = result.predictions
            count = len(predictions) + (result.skipped["split"] == "train").sum()
        everyone = predictions.set_index("row")[["cluster", "confidence"]].reindex(range(count))
        self.labels_ = self._numbered(everyone["cluster"].fillna(NO_CLUSTER).to_numpy(int))
        self.confidence_ = everyone["confidence"].to_numpy()
        if self.n_clusters == 1:
            self.confidence_ = np.where(self.labels_ == NO_CLUSTER, np.nan, 1.0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._numbered(self.model_.predict(self._checked(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        found = self.model_.predict_proba(self._checked(X))
        return found.sum(axis=1, keepdims=True) if self.n_clusters == 1 else found

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.transform(self._checked(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"sweepclustering{i}" for i in range(self.model_.width)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _checked(self, X: Any, *, is_fitting: bool = False) -> Any:
        """scikit-learn checks a matrix of numbers. A table's columns are matched by name."""
        if is_fitting:
            for name in vars(self).keys() & {"n_features_in_", "feature_names_in_"}:
                delattr(self, name)
        if isinstance(X, pd.DataFrame):
            if is_fitting:
                self.n_features_in_ = X.shape[1]
            if is_fitting and all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = X.columns.to_numpy(object)
        elif _is_for_scikit_learn(X):
            try:
                check_array(
                    X,
                    accept_sparse=True,
                    ensure_all_finite=False,
                    ensure_min_samples=1 + is_fitting,
                )
                validate_data(self, X, reset=is_fitting, skip_check_array=True)
            except ValueError as error:
                raise InputError(str(error)) from error
        return X

    def _numbered(self, clusters: np.ndarray) -> np.ndarray:
        """A sweep finds at least two clusters. For one, it only gives the features."""
        return clusters.clip(max=0) if self.n_clusters == 1 else clusters

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def _is_for_scikit_learn(X: Any) -> bool:
    """Images and a column of texts are arrays too, but it would refuse them."""
    if not isinstance(X, np.ndarray):
        return sparse.issparse(X)
    return X.ndim == 2 or (X.ndim == 1 and np.issubdtype(X.dtype, np.number))

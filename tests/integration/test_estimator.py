"""`SweepClustering` under scikit-learn's own checks."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import consweep

from support import blobs

SWEEP = {"methods": {"kmeans": {"settings": {"restarts": 2}}}, "objective": "modularity"}
FOR_CLASSIFIERS = "It takes whatever has predict_proba for a classifier of the labels that it gave."
NOT_APPLICABLE = {f"check_estimator_sparse_{kind}": FOR_CLASSIFIERS for kind in ("array", "matrix")}


def estimator(clusters=3):
    return consweep.SweepClustering(clusters, sweep=SWEEP, trials=1, address="none")


@parametrize_with_checks([estimator()], expected_failed_checks=lambda _: NOT_APPLICABLE)
def test_it_passes_the_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.coo_matrix])
def test_it_takes_sparse_data(container):
    x = container(np.abs(blobs()[0]))
    fitted = estimator().fit(x)
    assert fitted.predict_proba(x).shape == (x.shape[0], 3)
    assert (fitted.predict(x) == fitted.labels_).mean() > 0.9


def test_it_notes_a_frames_names_matches_them_and_forgets_them():
    x = blobs()[0]
    frame = pd.DataFrame(x).add_prefix("size")
    fitted = estimator().fit(frame)
    assert fitted.feature_names_in_.tolist() == list(frame)
    np.testing.assert_array_equal(fitted.predict(frame.iloc[:, ::-1]), fitted.predict(frame))
    assert not hasattr(fitted.fit(x), "feature_names_in_")


def test_one_cluster_holds_every_sample():
    x = blobs()[0]
    fitted = estimator(clusters=1).fit(x)
    assert {*fitted.labels_, *fitted.predict(x)} == {0}
    np.testing.assert_allclose(fitted.predict_proba(x), np.ones((len(x), 1)), rtol=1e-5)

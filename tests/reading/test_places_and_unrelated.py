"""Columns that are not taken as they stand: coordinates, and those unrelated to all others."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import consweep

from support import command, run_here

KMEANS = {"methods": {"kmeans": {}}, "data": {"path": "unused", "clusters": 3}}
GROUPS = np.arange(240) % 3


def places(seed=0):
    """One group straddles the date line, and one the north pole."""
    random = np.random.default_rng(seed)
    north = np.array([-17, 88, 10])[GROUPS] + random.normal(0, 0.5, 240)
    east = np.array([180, 0, 100])[GROUPS] + random.normal(0, np.where(GROUPS == 1, 200, 2))
    return north.round(4), ((east + 180) % 360 - 180).round(4)


def clustered(frame, **overrides):
    return run_here(KMEANS, data=frame, trials=1, out="out", overrides=overrides)


@pytest.mark.parametrize("preprocessing", ["standard", "robust", "rank", "raw"])
def test_places_are_compared_on_the_sphere(preprocessing):
    frame, new = (pd.DataFrame(np.transpose(places(n)), columns=["lat", "lng"]) for n in (0, 1))
    result = clustered(frame, preprocessing=preprocessing)
    assert adjusted_rand_score(GROUPS, result.predictions["cluster"]) == 1
    assert set(result.features["feature"]) == {"lat", "lng"}
    new["lng"] %= 360
    assert (consweep.load(result).predict(new) == result.predictions["cluster"]).all()


@pytest.mark.parametrize(
    ("names", "factor", "is_place"),
    [
        (("Latitude", "Longitude"), 1, True),
        (("pickup_lat", "pickup_lon"), 1, True),
        (("lat (deg)", "long (deg)"), 1, True),
        (("pickup_lat", "dropoff_lon"), 1, False),
        (("latency", "long"), 1, False),
        (("lat", "long"), 5, False),
    ],
)
def test_a_place_needs_names_that_pair_up_and_values_in_degrees(names, factor, is_place):
    pd.DataFrame(factor * np.transpose(places()), columns=names).to_csv("x.csv", index=False)
    assert ("on a sphere" in command("inspect", "x.csv").out) == is_place


def test_a_place_that_lacks_one_coordinate_is_missing_and_not_on_the_equator():
    frame = pd.DataFrame(np.transpose(places()), columns=["lat", "lon"]).assign(v=10.0 * GROUPS)
    frame.loc[:5, "lat"] = frame.loc[6:11, "lon"] = np.nan
    assert adjusted_rand_score(GROUPS, clustered(frame).predictions["cluster"]) > 0.9


def with_random_categories():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        3 * np.eye(3)[GROUPS, :2] + random.normal(0, 0.5, (240, 2)), columns=[*"ab"]
    )
    return frame.assign(**{name: random.choice(["yes", "no"], 240) for name in ("p", "q", "r")})


@pytest.mark.parametrize("preprocessing", ["standard", "robust", "range", "rank"])
def test_unrelated_categories_do_not_drown_the_numbers(preprocessing):
    frame, given = with_random_categories(), {"preprocessing": preprocessing}
    numbers = run_here(KMEANS, data=frame[["a", "b"]], trials=1, overrides=given).predictions
    found = clustered(frame, **given).predictions
    assert adjusted_rand_score(numbers["cluster"], found["cluster"]) > 0.9


def test_only_unrelated_categories_are_named_as_such():
    frame = with_random_categories().assign(kind=np.array([*"xyz"])[GROUPS])
    frame.assign(twin=frame["r"].str.upper()).to_csv("x.csv", index=False)
    assert "p, q count for little" in command("inspect", "x.csv").out
    frame[["p", "q", "r"]].to_csv("x.csv", index=False)
    assert "count for little" not in command("inspect", "x.csv").out


def test_hints_can_still_follow_an_unrelated_category():
    frame = with_random_categories()
    result = run_here(KMEANS, data=frame, clusters=2, hints=frame["p"][:60], trials=1, out="out")
    assert (result.predictions["name"] == frame["p"]).mean() > 0.95
    assert adjusted_rand_score(frame["p"], consweep.load(result).predict(frame)) > 0.9

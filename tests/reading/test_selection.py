"""Which rows a condition gets: imbalance, validation, classes and splits."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from search_spaces.loading import load_sweep
from training.clustering.metrics import label_scores
from training.core.errors import InputError
from training.data.imbalance import imbalanced_rows, imbalanced_sizes, validation_mask

from support import blobs, command, read, reference, tiny_sweep
from trials import loaded

X, LABELS = blobs(300)
SHAPES = {"exp": "long_tail", "step": "step"}
some_labels = st.lists(st.integers(-1, 4)).map(lambda extra: np.array([*range(5), *extra]))


def prepared(method="concurl", given=(X, LABELS), grid=None, **data):
    sweep = tiny_sweep(methods={method: {}}, grid=grid or {})
    sweep["data"] |= data
    return loaded(load_sweep(sweep), *given)


def test_the_reference_counts():
    for case in reference("protocol")["imbalance_counts"]:
        sizes = imbalanced_sizes(
            case["n_max"], case["classes"], case["ratio"], SHAPES[case["kind"]]
        )
        assert sizes == case["counts"]
    # SCoRe's authors round down and may list their minority classes; we have one rule.
    for case in reference("score")["imbalance_counts"]:
        if case.get("minority") != [1, 4]:
            shape = SHAPES[case["kind"]]
            sizes = imbalanced_sizes(case["n_max"], case["classes"], 1 / case["factor"], shape)
            assert set(np.subtract(sizes, case["counts"])) <= {0, 1}


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(some_labels, st.floats(0.01, 1), st.sampled_from(list(SHAPES.values())))
def test_no_class_is_lost_and_lower_ratios_keep_fewer_of_the_same_rows(labels, ratio, shape):
    more, fewer = (imbalanced_rows(labels, each, shape) for each in (ratio, ratio / 2))
    assert set(fewer) <= set(more)
    assert set(labels[fewer]) == set(labels)
    assert set(labels[~validation_mask(labels, min(ratio, 0.99))]) == set(labels)


def test_data_that_is_unequal_already_keeps_its_order_of_sizes():
    labels = np.repeat([0, 1, 2], [20, 100, 50])
    assert np.bincount(labels[imbalanced_rows(labels, 0.1, "long_tail")]).tolist() == [10, 100, 32]


def test_each_condition_is_subsampled_once_in_all_views_and_the_test_split_never():
    views = [X[:, :3], X[:, 3:]]
    grid = {"imbalance_ratio": [0.1], "imbalance_shape": ["long_tail", "step"], "seed": [0, 1]}
    cells = prepared(given=(views, LABELS, views, LABELS), grid=grid, test="given")
    sizes = [cell.train.dataset.class_sizes.tolist() for cell in cells]
    assert sizes == [[100, 32, 10]] * 2 + [[100, 100, 10]] * 2
    assert cells[0].train.rows.tolist() == cells[1].train.rows.tolist()
    for cell in cells:
        train, test = cell.train, cell.held_out["test"]
        assert train.dataset.view_widths == (3, 3)
        np.testing.assert_allclose(test.dataset.x[train.rows], train.dataset.x, atol=1e-5)
        assert train.ids.to_pylist() == list(map(str, train.rows))
        assert len(test.dataset) == 300
        assert "142 of them are also" in str(cells[0].description.treatments)


def test_validation_rows_are_carved_from_each_class_and_set_no_scale():
    (cell,) = prepared("score", imbalance_ratio=0.1)
    train, validation = cell.train, cell.held_out["validation"]
    assert np.bincount(validation.dataset.labels).tolist() == [20, 6, 2]
    assert not set(train.rows) & set(validation.rows)
    np.testing.assert_allclose(train.dataset.x.mean(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "labels", "objective", "rows"),
    [
        ("concurl", LABELS, "validity", 300),
        ("protocol", LABELS, "validity", 300),
        ("act", None, "validity", 300),
        ("act", LABELS, "knn_acc", 240),
        ("simclr", LABELS, "knn_acc", 240),
        ("score", LABELS, "balanced_acc", 240),
    ],
)
def test_rows_are_held_out_only_where_labels_choose(method, labels, objective, rows):
    (cell,) = prepared(method, (X, labels), validation=0.2)
    assert (cell.objective.name, len(cell.train.dataset)) == (objective, rows)


def test_splits_number_their_classes_alike_however_they_write_them():
    pd.DataFrame({"a": X[:9, 0], "kind": [10, 2, 1] * 3}).to_csv("t.csv", index=False)
    pd.DataFrame({"a": X[9:13, 0], "kind": [2.0, 0.0, 10.0, None]}).to_csv("v.csv", index=False)
    (cell,) = prepared("score", (), path="t.csv", labels="kind", validation="v.csv")
    assert cell.train.classes == ("1", "2", "10")
    assert cell.held_out["validation"].dataset.labels.tolist() == [1, 3, 2, -1]
    assert "1 of its classes have no training sample" in str(cell.description.treatments)


@pytest.mark.parametrize(
    ("method", "labels", "data", "message"),
    [
        ("concurl", None, {"imbalance_ratio": 0.5}, "by their label.*Give --labels"),
        ("concurl", LABELS, {"classes": [0, 7]}, "no class '7'.*0, 1, 2"),
        ("concurl", LABELS, {"splits": ["train", "test"]}, "has no train split"),
        ("score", None, {}, "trains on labels"),
        ("score", LABELS, {"clusters": 4}, "each of the 3 classes"),
        ("score", np.zeros(300), {}, "only one class"),
        ("score", np.arange(300), {}, "too few classes of two or more"),
        ("act", None, {"clusters": None}, "--clusters K"),
    ],
)
def test_what_cannot_be_selected_is_refused(method, labels, data, message):
    with pytest.raises(InputError, match=message):
        prepared(method, (X, labels), **data)


def test_data_too_small_to_whiten_is_refused_before_training():
    with pytest.raises(InputError, match="Lower embedding_dim"):
        prepared("act", blobs(40))


def write_image_splits():
    for number, name in enumerate(["train/a", "train/b", "train/c", "test/a", "test/c"] * 2):
        Path("photos", name).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 20 * number).save(f"photos/{name}/{number}.png")


def test_classes_and_splits_are_picked_before_an_image_is_opened():
    write_image_splits()
    for file in Path("photos/train/b").iterdir():
        file.write_text("broken")
    found = read("photos", labels="folders", splits=["train", "test"], classes=["a", "c"])
    assert (Counter(found.labels), found.skipped) == ({"a": 4, "c": 4}, {})
    assert len(set(found.ids)) == 8


def test_one_folder_can_be_both_the_data_and_the_test_data():
    write_image_splits()
    (cell,) = prepared(given=(), path="photos", test="photos", labels="folders")
    assert (len(cell.train.dataset), len(cell.held_out["test"].dataset)) == (6, 4)


@pytest.mark.parametrize("form", ["csv", "npz"])
def test_splits_of_vectors_are_joined(form):
    Path("d").mkdir()
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(label=LABELS)
    frame[:200].to_csv("d/train.csv", index=False)
    frame[200:][frame.columns[::-1]].to_csv("d/test.csv", index=False)
    np.savez("d.npz", x_train=X[:200], y_train=LABELS[:200], x_test=X[200:], y_test=LABELS[200:])
    path, labels = ("d", "label") if form == "csv" else ("d.npz", None)
    found = read(path, labels=labels, splits=["train", "test"], classes=[0, 2])
    np.testing.assert_allclose(found.x, X[LABELS != 1], rtol=1e-6)
    assert found.ids[-1] == "test/99"


def test_inspect_shows_the_subsample():
    assert "183" in (text := command("inspect", "digits").out)
    subsampled = command("inspect", "digits", "--set", "data.imbalance_ratio=0.1").out
    assert "(18 to 178)" in subsampled
    assert "keeps" not in text


def test_losing_a_small_class_shows_beside_acc():
    labels = np.repeat([0, 1, 2], [90, 8, 2])
    scores = label_scores(np.repeat([2, 0], [90, 10]), labels)
    assert scores["class_recall"] == [1, 1, 0]
    found = [scores[f"{name}acc"] for name in ("", "balanced_", "head_", "medium_", "tail_")]
    assert found == pytest.approx([0.98, 2 / 3, 1, 1, 0])

"""Data that is read for a model, as its training data was."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from training.answer.parts import Parts
from training.answer.predictor import Model, open_for
from training.core.errors import InputError
from training.data.images.layout import ImageLayout, Survey
from training.data.options import ReadOptions
from training.data.prepare.feature_executor import FeatureExecutor
from training.data.prepare.preparation import Preparer
from training.data.readers.reading import as_inputs, open_source
from training.data.selection import Selection
from training.data.source import Request
from training.networks.encoders import Architecture

IMAGES = np.random.default_rng(0).integers(0, 17, (6, 8, 8)).astype(float)
FIRST = pd.DataFrame({"town": ["a", "b", "c"], "p": [1.5, 2, 3], "kind": ["x", "y", "x"]})
SECOND = pd.DataFrame({"town": ["c", "a", "b"], "q": [30, 10, 20]})


def untrained(data, **options):
    options = ReadOptions(**options)
    source = open_source(as_inputs(data), Request(options))
    preparer = Preparer(FeatureExecutor(torch.device("cpu")), lambda *progress: None)
    if source.images:
        survey = Survey.of(source)
        prepared = preparer.images(source, options, survey, ImageLayout.fit(survey, None), None)
    else:
        prepared = preparer.vectors(Selection(source, source), options)
    encoder = Architecture("mlp", 16).build(prepared[0].sample_shape)
    return Parts.from_bytes(Parts(prepared[0], encoder, nn.Linear(16, 2)).to_bytes(), "model")


def values(parts, data, **changes):
    chunks = parts.preprocessing.layout.chunks(open_for(parts, data, changes))
    return np.concatenate([chunk.x for chunk in chunks])


def test_an_id_that_was_found_by_its_values_still_joins_the_views():
    parts = untrained([FIRST, SECOND])
    assert values(parts, [FIRST, SECOND])[:, -1].tolist() == [10, 20, 30]
    assert open_for(parts, [FIRST[1:2], SECOND[2:]], {}).ids.to_pylist() == ["b"]


def test_a_model_reads_its_own_file_with_the_settings_that_it_needed():
    Path("t.csv").write_bytes('größe,b\n"1,5",2\n"2,5",3\n'.encode("cp1252"))
    parts = untrained("t.csv", decimal="comma", encoding="cp1252")
    assert values(parts, "t.csv").tolist() == [[1.5, 2], [2.5, 3]]


def test_settings_given_for_a_prediction_count_and_are_checked():
    parts = untrained(FIRST)
    assert np.isnan(values(parts, FIRST.assign(p=-99), missing=["-99"])[:, 0]).all()
    with pytest.raises(InputError, match="Did you mean 'town'"):
        open_for(parts, FIRST, {"id": "twon"})


def test_a_matrix_is_turned_to_fit_a_model_that_was_trained_on_columns():
    x = np.arange(12.0).reshape(4, 3)
    parts = untrained(x.T, samples="columns")
    assert values(parts, x.T).tolist() == values(parts, x).tolist() == x.tolist()


def test_a_column_of_only_new_categories_is_pointed_out():
    with pytest.warns(UserWarning, match="'kind' has new values in .* rows, such as 'z'.*x, y"):
        Model(untrained(FIRST)).predict(FIRST.assign(kind="z"))


@pytest.mark.parametrize("scale", [1 / 16, 255 / 16])
def test_images_in_another_range_are_refused(scale):
    with pytest.raises(InputError, match=r"from 0 to 16\. Scale them"):
        values(untrained(IMAGES), IMAGES * scale)


def test_images_that_are_far_darker_are_pointed_out():
    with pytest.warns(UserWarning, match="reach 16, but"):
        Model(untrained(IMAGES * 15)).predict(IMAGES)


def test_a_list_of_arrays_is_a_list_of_images():
    parts = untrained(IMAGES)
    np.testing.assert_array_equal(values(parts, list(IMAGES[:2])), values(parts, IMAGES[:2]))


def test_a_lone_row_is_read_with_the_marks_and_units_of_the_training_data():
    frame = pd.DataFrame({"price": ["1.234,50 €", "2.500 €", "7 €"], "share": [0.45, 0.1, 0.2]})
    parts = untrained(frame)
    assert values(parts, frame[1:2])[0, 0] == 2500
    assert values(parts, frame[1:2].assign(share="45%"))[0, 1] == pytest.approx(0.45)
    with pytest.raises(InputError, match=r"'45%'.*no unit"):
        values(untrained(frame.assign(share=[45, 10, 20])), frame[1:2].assign(share="45%"))


def test_a_workbooks_numbers_have_no_decimal_mark():
    Path("train.csv").write_text("a;b\n1,5;2\n2,5;7\n3;1\n")
    pd.DataFrame({"a": [1.234], "b": [2]}).to_excel("new.xlsx", index=False)
    for options in ({}, {"decimal": "comma"}):
        assert values(untrained("train.csv", **options), "new.xlsx")[0, 0] == pytest.approx(1.234)

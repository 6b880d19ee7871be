"""Where rows could be matched in two ways, they are matched rightly or the input is refused."""

import numpy as np
import pandas as pd
import pytest

from orchestration.inputs.hints import given_hints
from orchestration.inputs.opening import open_training_data
from search_spaces.schema import DataSection
from training.core.errors import InputError

from support import read

ROWS = 60
NUMBERS = np.arange(ROWS)
ORDER = np.random.default_rng(0).permutation(ROWS)
TABLE = pd.DataFrame({"a": NUMBERS + 0.5, "b": NUMBERS % 7 + 0.25, "c": -NUMBERS - 0.5})
LABELS = pd.DataFrame({"label": np.array(["ash", "birch", "cedar"])[NUMBERS % 3]})
SCATTERED = np.random.default_rng(1).choice(np.arange(1000, 9999), ROWS, replace=False)
KEYS = {
    "CustomerNo": SCATTERED,
    "reference_value": SCATTERED,
    "in_order": np.sort(SCATTERED),
    "date": pd.date_range("2020-01-01", periods=ROWS),
    "phone": [f"+44 20 7946 {n:04d}" for n in NUMBERS],
}


def hints_of(path, hints):
    data = DataSection(path=path, hints=hints)
    return given_hints(open_training_data(data.path, data).whole, data).to_pylist()


@pytest.mark.parametrize("name", KEYS)
def test_views_are_joined_on_all_different_values_that_both_hold(name):
    keyed = TABLE.assign(**{name: KEYS[name]})
    keyed[[name, "a", "b"]].to_csv("one.csv", index=False)
    keyed.iloc[ORDER][[name, "c"]].to_parquet("two.parquet", index=False)
    found = read(["one.csv", "two.parquet"])
    assert found.features == ["a", "b", "c"]
    assert (found.x[:, 0] == -found.x[:, 2]).all()


def test_views_without_a_header_are_joined_on_their_key_too():
    keyed = TABLE.assign(key=SCATTERED)
    keyed[["key", "a", "b"]].to_csv("one.csv", index=False, header=False)
    keyed.iloc[ORDER][["key", "c"]].to_csv("two.csv", index=False, header=False)
    x = read(["one.csv", "two.csv"]).x
    assert x.shape[1] == 3
    assert (x[:, 0] == -x[:, 2]).all()


def test_views_with_an_unnamed_index_of_dates_are_joined_on_it():
    dated = TABLE.set_axis(KEYS["date"])
    dated[["a", "b"]].to_parquet("one.parquet")
    x = read(["one.parquet", dated.iloc[ORDER][["c"]]]).x
    assert (x[:, 0] == -x[:, 2]).all()


def test_a_customer_number_is_the_id_of_a_single_table():
    TABLE.assign(CustomerNo=SCATTERED).to_csv("t.csv", index=False)
    LABELS.assign(CustomerNo=SCATTERED).iloc[ORDER].to_csv("l.csv", index=False)
    found = read("t.csv", labels="l.csv")
    assert (found.features, found.labels) == (["a", "b", "c"], list(LABELS["label"]))


def test_views_without_ids_are_refused_if_a_column_that_both_hold_is_in_another_order():
    visits = TABLE.assign(visit=NUMBERS % 4)
    visits[["visit", "a", "b"]].to_csv("one.csv", index=False)
    visits[["visit", "c"]].to_csv("two.csv", index=False)
    assert len(read(["one.csv", "two.csv"]).x) == ROWS
    visits.iloc[ORDER][["visit", "c"]].to_csv("two.csv", index=False)
    with pytest.raises(InputError, match="'visit' is in a different order"):
        read(["one.csv", "two.csv"])


def test_a_saved_index_is_not_taken_for_ids_that_are_one_higher():
    TABLE.assign(id=NUMBERS + 1).to_csv("t.csv", index=False)
    LABELS.iloc[[3, 10, 20, 31]].to_csv("some.csv")
    with pytest.raises(InputError, match="in two ways"):
        hints_of("t.csv", "some.csv")


@pytest.mark.parametrize("first", [0, 1])
def test_the_row_numbers_of_pandas_and_of_r_line_up(first):
    TABLE.set_axis(NUMBERS + first).to_csv("t.csv")
    LABELS.set_axis(NUMBERS + 1 - first).to_csv("l.csv")
    assert read("t.csv", labels="l.csv").labels == list(LABELS["label"])


def test_labels_that_alone_have_a_shuffled_index_are_refused():
    TABLE.iloc[ORDER].to_csv("t.csv", index=False)
    LABELS.iloc[ORDER].to_csv("l.csv")
    with pytest.raises(InputError, match="in two ways"):
        read("t.csv", labels="l.csv")
    with pytest.raises(InputError, match="in two ways"):
        open_training_data([TABLE], DataSection(path="-"), labels=LABELS["label"].iloc[ORDER])


def test_a_shuffled_series_beside_an_array_goes_by_its_order():
    labels = LABELS["label"].iloc[ORDER]
    source = open_training_data(
        [TABLE.to_numpy()[ORDER]], DataSection(path="-"), labels=labels
    ).whole
    assert source.labels.to_pylist() == list(labels)


def test_a_tables_own_key_does_not_win_over_its_column_of_the_datas_ids():
    TABLE.assign(id=NUMBERS + 1).to_csv("t.csv", index=False)
    export = LABELS.iloc[ORDER].assign(id=NUMBERS + 1, sample_id=ORDER + 1)
    export.to_csv("l.csv", index=False)
    with pytest.raises(InputError, match="by 'id' as ids, or by 'sample_id'"):
        read("t.csv", labels="l.csv")
    export.drop(columns="id").to_csv("l.csv", index=False)
    assert read("t.csv", labels="l.csv").labels == list(LABELS["label"])

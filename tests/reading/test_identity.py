"""Each row keeps its identity, and each label, hint and view finds its own row."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orchestration.inputs.hints import given_hints
from orchestration.inputs.opening import open_training_data
from search_spaces.schema import DataSection
from training.core.errors import InputError

from support import read

ROWS = 40
NAMES = np.array(["ash", "birch", "cedar"])
WRITERS = {
    "csv": lambda frame, file: frame.to_csv(file, index=False),
    "xlsx": lambda frame, file: frame.to_excel(file, index=False),
    "parquet": lambda frame, file: frame.to_parquet(file, index=False),
    "feather": lambda frame, file: frame.reset_index(drop=True).to_feather(file),
    "json": lambda frame, file: frame.to_json(file, orient="records"),
    "jsonl": lambda frame, file: frame.to_json(file, orient="records", lines=True),
}
ID_FORMS = [
    None,
    lambda n: f"P{n:03d}",
    lambda n: f"{n * 37:05d}",
    lambda n: str(n + 1),
    lambda n: str(2**62 + n),
]


def saved(frame, name, form="csv"):
    WRITERS[form](frame, f"{name}.{form}")
    return f"{name}.{form}"


def people(rows=ROWS):
    """`x` tells each row's number, and so its label."""
    numbers = np.arange(rows)
    ids = [f"P{n:03d}" for n in numbers]
    return pd.DataFrame({"patient_id": ids, "x": numbers + 0.5, "label": NAMES[numbers % 3]})


def messed_up(frame, random, *, may_shuffle):
    """Return it with some of the faults that files have, and whether an id has been spoilt."""
    frame, is_spoilt = frame.astype(object), False
    if "id" in frame and random.random() < 0.3:
        one, other = random.choice(len(frame), 2, replace=False)
        frame.loc[one, "id"], is_spoilt = random.choice([None, frame["id"][other]]), True
    if may_shuffle:
        frame = frame.sample(frac=1, random_state=random)
    if "id" in frame and random.random() < 0.5:
        frame = frame.reindex(np.insert(frame.index, random.integers(1, len(frame)), -1))
    return frame.reset_index(drop=True).infer_objects(), is_spoilt


@pytest.mark.parametrize("seed", range(15))
def test_each_label_hint_and_view_is_on_its_own_row_or_the_input_is_refused(seed):
    random = np.random.default_rng(seed)
    numbers, spell = np.arange(ROWS), ID_FORMS[seed % len(ID_FORMS)]
    whole = pd.DataFrame({"x": numbers + 0.5, "y": -numbers - 0.5, "label": NAMES[numbers % 3]})
    whole["share"] = [f"{n}%" for n in random.integers(0, 20, ROWS)]
    whole["colour"] = random.choice(["red", "blue", "NA"], ROWS)
    is_unlabelled = random.random(ROWS) < 0.2
    whole.loc[is_unlabelled, "label"] = random.choice(["", "NA", "#N/A", "NULL"])
    keys = ["id"] if spell else []
    if spell:
        whole["id"] = list(map(spell, numbers))
    else:
        whole.iloc[random.integers(1, ROWS - 1)] = None
    parts = {"a": ["x", "share", "colour"], "b": ["y"], "labels": ["label"]}
    messy = {
        name: messed_up(whole[[*keys, *columns]], random, may_shuffle=bool(spell))
        for name, columns in parts.items()
    }
    messy["labels"] = (
        messy["labels"][0].fillna({"label": "NA"} if not spell else {}),
        messy["labels"][1],
    )
    outcomes = []
    for form in WRITERS:
        first, second, labels = (saved(frame, name, form) for name, (frame, _) in messy.items())
        try:
            found = read([first, second], labels=labels)
            data = DataSection(path=[first, second], hints=labels)
            source = open_training_data(data.path, data).whole
            hints = dict(
                zip(
                    source.ids_at(np.arange(source.count)).to_pylist(),
                    given_hints(source, data).to_pylist(),
                    strict=True,
                )
            )
        except InputError:
            assert any(is_spoilt for _, is_spoilt in messy.values())
            outcomes.append("refused")
            continue
        own = found.x[:, 0].astype(int)
        assert len(own) == whole["x"].count()
        assert (found.x[:, -1] == -found.x[:, 0]).all()
        assert found.ids == [spell(n) if spell else str(n) for n in own]
        expected = [None if is_unlabelled[n] else NAMES[n % 3] for n in own]
        assert found.labels == [hints[name] for name in found.ids] == expected
        outcomes.append((found.features, np.nan_to_num(found.x).tolist()))
    assert all(outcome == outcomes[0] for outcome in outcomes)


@pytest.mark.parametrize("blank", [",", "", " , ", "NA,NA"])
def test_a_blank_row_keeps_its_position_and_is_listed(blank):
    lines = [f"{n}.5,{n % 7}.5" for n in range(12)]
    lines[3] = lines[8] = blank
    Path("t.csv").write_text("\n".join(["a,b", *lines, "", ""]))
    found = read("t.csv")
    assert found.ids == [str(int(value)) for value in found.x[:, 0]]
    assert list(found.skipped) == [3, 8]
    assert "row 3, row 8" in found.text


def test_an_empty_line_after_every_row_is_no_row():
    Path("t.csv").write_bytes(b"a,b\r\r\n1.5,2\r\r\n3,4\r\r\n5,7\r\r\n")
    assert read("t.csv").ids == ["0", "1", "2"]


@pytest.mark.parametrize("with_blank_row", [True, False])
def test_a_list_of_labels_may_have_a_line_for_a_blank_row_or_a_total(with_blank_row):
    frame = people()[["x"]].assign(y=lambda frame: frame["x"] % 7)
    frame.iloc[10] = None
    frame.loc[ROWS] = frame.sum()
    labels = NAMES[np.arange(ROWS) % 3]
    np.save("truth.npy", labels if with_blank_row else np.delete(labels, 10))
    found = read(saved(frame, "t"), labels="truth.npy")
    assert found.labels == NAMES[found.x[:, 0].astype(int) % 3].tolist()


def test_a_header_never_becomes_the_first_label():
    data, labels = people()[["x"]], pd.Series(people()["label"], name="species")
    labels.mask(labels.index.isin([7, ROWS - 1])).to_csv("truth.csv", index=False)
    assert read(data, labels="truth.csv").labels[5:9] == ["cedar", "ash", None, "cedar"]
    labels.drop(7).to_csv("truth.csv", index=False)
    with pytest.raises(InputError, match="'species', could be a header or a label"):
        read(data, labels="truth.csv")


@pytest.mark.parametrize(("bad", "named"), [("P000", "'P000' occurs more"), (None, "has no id")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_view_with_one_bad_id_is_refused(bad, named, order):
    other = people()[["patient_id"]].assign(y=np.arange(ROWS) / 7)
    other.loc[ROWS - 1, "patient_id"] = bad
    with pytest.raises(InputError, match=named):
        read([people(), other[::-1].reset_index(drop=True)][::order])


def test_a_table_without_ids_is_no_view_of_one_with_ids_but_an_array_is():
    other = pd.DataFrame({"y": np.arange(ROWS) / 7})
    with pytest.raises(InputError, match=r"view 1 has ids, such as 'P000', and view 2 has none"):
        read([people(), other])
    assert read([people(), other], ignore=["patient_id"]).x.shape == (ROWS, 2)
    assert "matched to view 1 in their order" in read([people(), other.to_numpy()]).text


@pytest.mark.parametrize("counter", ["saved index", "id"])
def test_numbers_that_count_each_files_rows_never_win_over_the_key(counter):
    first = people().drop(columns="label")
    second = people().sample(frac=1, random_state=0).reset_index(drop=True)
    for frame, name in (
        (first, "a"),
        (second[["patient_id", "label"]], "l"),
        (second.assign(y=-second["x"])[["patient_id", "y"]], "b"),
    ):
        frame.rename_axis("id" if counter == "id" else None).to_csv(f"{name}.csv")
    found = read(["a.csv", "b.csv"], labels="l.csv")
    assert (found.x.sum(axis=1) == 0).all()
    assert found.labels == people()["label"].tolist()


def test_whole_number_ids_are_not_matched_to_a_saved_index():
    frame = people().assign(patient_id=range(1, ROWS + 1))
    frame[["patient_id", "label"]].to_csv("with_key.csv")
    frame["label"].to_csv("plain.csv")
    for file in ("with_key.csv", "plain.csv"):
        assert read(frame, labels=file).labels == frame["label"].tolist()


@pytest.mark.parametrize("name", ["patient_id", "whatever", "CustomerNo"])
@pytest.mark.parametrize("spell", ID_FORMS[1:])
@pytest.mark.parametrize("bad", ["repeat", None, "n/a"])
def test_one_bad_id_leaves_the_others_as_they_were_written(name, spell, bad):
    ids = [spell(n) for n in range(ROWS)]
    ids[5] = ids[4] if bad == "repeat" else bad
    found = read(saved(pd.DataFrame({name: ids, "x": people()["x"]}), "t"))
    assert (found.ids, found.features) == (ids, ["x"])


def test_long_whole_numbers_beside_a_gap_are_not_rounded():
    ids = [None, *(2**62 + n for n in range(1, ROWS))]
    records = [{"id": name, "x": n / 7} for n, name in enumerate(ids)]
    Path("t.json").write_text(json.dumps(records))
    for data in ("t.json", pd.DataFrame(records, dtype=object)):
        assert read(data).ids[1:] == list(map(str, ids[1:]))


def test_a_second_header_line_is_no_sample():
    answers = np.random.default_rng(0).choice(["Yes", "No"], (ROWS, 3))
    frame = pd.DataFrame(answers).add_prefix("question ")
    frame.insert(0, "RespondentID", [str(4_000_000_000 + 17 * n) for n in range(ROWS)])
    second = pd.DataFrame([[None, *["Response"] * 3]], columns=frame.columns)
    for form in WRITERS:
        found = read(saved(pd.concat([second, frame]), "t", form))
        assert (found.ids, len(found.features)) == (frame["RespondentID"].tolist(), 6)


def test_a_frames_index_gives_the_ids_after_a_filter_and_after_a_slice():
    frame = people()[["x"]]
    for part in (frame[frame.index % 3 > 0], frame.iloc[30:], frame[::2], frame):
        part.to_parquet("t.parquet")
        part.to_csv("t.csv")
        for data in (part, "t.parquet", "t.csv"):
            assert read(data).ids == [str(number) for number in part.index]


def test_a_series_of_labels_is_matched_by_its_index_where_the_data_has_it():
    frame = people().sample(frac=1, random_state=0)
    shuffled = frame["label"].sample(frac=1, random_state=1)

    def labels(data, given):
        return open_training_data(
            [data], DataSection(path="-"), None, given
        ).whole.labels.to_pylist()

    assert labels(frame[["x"]], shuffled) == frame["label"].tolist()
    assert (
        labels(frame, shuffled.set_axis(frame["patient_id"][shuffled.index]))
        == frame["label"].tolist()
    )
    assert labels(frame[["x"]].to_numpy(), frame["label"]) == frame["label"].tolist()
    with pytest.raises(InputError, match="matched in two ways"):
        labels(frame[["x"]], frame["label"].reset_index(drop=True))


def test_ids_that_lost_their_zeros_are_matched_unless_two_would_fit():
    data = pd.DataFrame({"id": ["007", "012", "030"], "x": [1.5, 2, 3]})
    Path("truth.csv").write_text("id,label\n30,c\n7,a\n12,b\n")
    assert read(data, labels="truth.csv").labels == ["a", "b", "c"]
    with pytest.raises(InputError, match="'7' occurs more than once"):
        read(data.assign(id=["007", "012", "07"]), labels="truth.csv")


def test_na_is_a_label_only_beside_the_codes_of_regions():
    for others, expected in ((["CD", "NK"], None), (["EU", "APAC"], "NA")):
        frame = people(3).assign(label=["NA", *others])
        assert read(frame, labels="label").labels[0] == expected
    assert (
        read(people(3).assign(label=[1, 2, -99]), labels="label", missing=["-99"]).labels[2] is None
    )

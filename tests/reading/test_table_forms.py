"""One table, written in the many ways that people and programs write tables."""

import csv
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from training.core.errors import InputError
from training.data.options import ReadOptions
from training.data.readers.reading import open_source
from training.data.source import Request

from support import SHARED, needs_shared, read

ROWS = 30
FEATURES = ["spend", "visits", "score", "plan=Basic", "plan=Premium Plus"]


def measurements(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "spend": random.normal(1500, 1200, ROWS).round(2),
            "visits": random.integers(0, 9, ROWS),
            "score": random.normal(size=ROWS).round(2),
            "plan": random.permutation(["Basic", "Premium Plus"] * (ROWS // 2)),
        }
    )
    frame.loc[random.choice(ROWS, 3), "score"] = np.nan
    return frame


def features_of(frame):
    plans = [frame["plan"] == name for name in ("Basic", "Premium Plus")]
    return np.column_stack([frame[FEATURES[:3]], *plans]).astype(np.float32)


MONEY = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "${:,.2f}".format,
    "EUR {:.2f}".format,
    "{:,.2f}\u00a0€".format,
    "{:+.5e}".format,
    lambda value: f"{value:,.2f}".replace(",", "\u202f").replace("-", "−"),
    lambda value: f"{value:,.2f}".replace(",", "'"),
    lambda value: f"(R${-value:,.2f})" if value < 0 else f"R${value:,.2f} ",
    lambda value: f"{-value:.2f}-" if value < 0 else f"{value:.2f}",
]
COUNTS = ["{}", "{} kg", "{}%", " {} ", "{}.0", "{} months"]
GAPS = ["", "NA", ".", ".a", "\\N", "NULL", "#DIV/0!", "#N/A", "<NA>", "n.a.", "--", "–", "missing"]
EXTRA_COLUMNS = {
    "customerid": lambda n: 70 + 13 * (n * 7 % ROWS),
    "RowNumber": lambda n: n + 1,
    "whatever": lambda n: 500 + n * 7 % ROWS,
    "joined": lambda n: f"{n % 28 + 1:02d}-Mar-21",
    "month": lambda n: f"2023-{n % 12 + 1:02d}",
    "day": lambda n: 20240101 + n % 5,
    "seen": lambda n: f"Tue, {n % 28 + 1} March 2022 10:15",
    "contact": lambda n: f"+44 20 7946 0{100 + n}",
    "phone": lambda n: 5550100000 + 977 * n**2,
    "photo": lambda n: f"https://example.invalid/{n}.jpg",
    "avatar": lambda n: f"avatars/{n}.png",
    "ticket": lambda n: f"PC {17000 + n}" if n % 4 == 0 else 340000 + 3 * n,
    "name": lambda n: f"Smith, Mr. John {chr(65 + n % 26)}{'a' * (1 + n // 26)}",
}


def written(frame, random):
    """Each choice is made at random, so the seeds go through their combinations."""

    def pick(options):
        return options[random.integers(len(options))]

    delimiter = pick([",", ";", "\t", "|"])
    swaps = str.maketrans(",.", ".,") if delimiter != "," and pick([True, False]) else {}
    money, count, gap = pick(MONEY), pick(COUNTS), pick(GAPS)
    extras = [str(name) for name in random.permutation(list(EXTRA_COLUMNS))[: pick([0, 1, 3])]]
    is_sloppy = pick([True, False])

    def row_of(number, spend, visits, score, plan):
        spelt = pick([plan.upper(), f" {plan}", plan.replace(" ", "  ")])
        return [
            money(spend).translate(swaps),
            count.format(visits).translate(swaps),
            gap if np.isnan(score) else str(score).translate(swaps),
            spelt if is_sloppy and number % 5 == 0 else plan,
            *(EXTRA_COLUMNS[name](number) for name in extras),
        ]

    header, padding = [*frame.columns, *extras], [""] * len(extras)
    rows = [row_of(*row) for row in frame.itertuples()]
    if pick([True, False]):
        rows.insert(ROWS // 2, header)
    if pick([True, False]):
        rows.insert(0, ["EUR", "per year", "z", "", *padding])
    if pick([True, False]):
        sums = row_of(1, *frame[FEATURES[:3]].sum().round(2), "")[:3]
        rows.append([sums[0], count.format(frame["visits"].sum()).translate(swaps), sums[2]])
        rows[-1] += ["", *padding]
    text = io.StringIO()
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([header, *rows])
    above = pick(["", "Customers 2024\n\n", "# exported on Monday, by us, twice\n# second run\n"])
    below = pick(["", "\nSource: our own records\n", "(30 rows)\n", "# end\n"])
    return pick(["", "\ufeff"]) + above + text.getvalue() + below, "%" in count


@pytest.mark.parametrize("seed", range(60))
def test_however_it_is_written_it_has_the_same_features(seed):
    frame = measurements(seed)
    text, is_per_cent = written(frame, np.random.default_rng(seed))
    frame["visits"] /= 100 if is_per_cent else 1
    Path("t.csv").write_bytes(text.encode())
    found = read("t.csv")
    assert found.features == FEATURES
    np.testing.assert_allclose(found.x, features_of(frame), rtol=1e-5)


def zipped(frame, name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("README.txt", "About the data")
        archive.writestr("__MACOSX/._t.csv", "x")
        archive.writestr("export/t.csv", frame.to_csv(index=False))


def as_r_writes(frame, name, **options):
    named = frame.set_axis([f"r{n}" for n in range(ROWS)])
    named.to_csv(name, index_label=False, na_rep="NA", quoting=csv.QUOTE_NONNUMERIC, **options)


def wrapped(frame, name):
    records = json.loads(frame.to_json(orient="records"))
    Path(name).write_text(json.dumps({"count": ROWS, "results": records}, indent=1))


def with_a_stale_size(frame, name):
    frame.to_excel("whole.xlsx", index=False)
    with zipfile.ZipFile("whole.xlsx") as whole, zipfile.ZipFile(name, "w") as stale:
        for member in whole.namelist():
            stale.writestr(member, re.sub(rb'ref="A1:D\d+"', b'ref="A1:B9"', whole.read(member)))


FORMATS = {
    "records.json": lambda frame, name: frame.to_json(name, orient="records"),
    "columns.json": lambda frame, name: frame.to_json(name),
    "index.json": lambda frame, name: frame.to_json(name, orient="index"),
    "split.json": lambda frame, name: frame.to_json(name, orient="split"),
    "wrapped.json": wrapped,
    "t.jsonl.gz": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "t.feather": lambda frame, name: frame.to_feather(name),
    "t.data": lambda frame, name: frame.to_csv(name, index=False),
    "archive.zip": zipped,
    "r.txt": lambda frame, name: as_r_writes(frame, name, sep=" "),
    "r.tsv": lambda frame, name: as_r_writes(frame, name, sep="\t"),
    "stale.xlsx": with_a_stale_size,
}


@pytest.mark.parametrize("name", FORMATS)
def test_whatever_its_format_it_has_the_same_features(name):
    FORMATS[name](measurements(), name)
    found = read(name)
    assert found.features == FEATURES
    np.testing.assert_allclose(found.x, features_of(measurements()), rtol=1e-5)


def test_matrices_as_numpy_and_matrix_market_write_them():
    x = np.random.default_rng(0).normal(size=(ROWS, 3)).round(3)
    np.savetxt("plain.txt", x)
    np.savetxt("named.txt", x, fmt="%9.3f", header="a b c")
    np.savetxt("named.csv", x, delimiter=",", header="a,b,c")
    scipy.io.mmwrite("x.mtx", scipy.sparse.coo_array(x))
    for name in ("plain.txt", "named.txt", "named.csv", "x.mtx"):
        np.testing.assert_allclose(read(name).x, x, rtol=1e-6)
    assert read("named.txt").features == read("named.csv").features == ["a", "b", "c"]


@pytest.mark.parametrize(
    "spelt", [list, np.array, tuple, repr, lambda v: json.dumps(v.tolist()), lambda v: v.tolist()]
)
def test_an_embedding_that_was_saved_as_text_is_a_vector(spelt):
    x = np.random.default_rng(0).normal(size=(ROWS, 20)).round(4)
    pd.DataFrame({"id": range(ROWS), "e": [str(spelt(row)) for row in x]}).to_csv("t.csv")
    np.testing.assert_allclose(read("t.csv").x, x, rtol=1e-5)


def saved(frame, **options):
    frame.to_csv("t.csv", **{"index": False, **options})
    return "t.csv"


def test_names_that_recur_keep_all_their_columns():
    frame = measurements().set_axis(["a", "b", "a", "plan"], axis=1)
    assert read(saved(frame)).features[:3] == read(frame).features[:3] == ["a", "b", "a.1"]


def test_numbers_as_the_header_and_words_without_one():
    x = np.random.default_rng(0).normal(size=(ROWS, 4)).round(3)
    assert read(saved(pd.DataFrame(x, columns=[400.5, 402, 405, 410]))).x.shape == (ROWS, 4)
    assert read(saved(pd.DataFrame(np.sort(x)), header=False)).x.shape == (ROWS, 4)
    answers = pd.DataFrame(np.where(x > 0, "agree", "disagree"))
    assert read(saved(answers, header=False)).x.shape == (ROWS, 8)
    assert read(saved(answers.add_prefix("question "))).x.shape == (ROWS, 8)


def test_subtotals_go_and_samples_that_only_sound_like_totals_stay():
    frame = measurements()[["spend", "visits"]]
    frame.insert(0, "firm", [f"firm {n}" for n in range(ROWS)])
    frame.loc[7, "firm"] = "Total"
    frame["grade"] = ["good", "average"] * (ROWS // 2)
    parts = [frame[:10], frame[10:]]
    sums = [
        pd.DataFrame([["Subtotal", *part[["spend", "visits"]].sum(), ""]], columns=frame.columns)
        for part in parts
    ]
    found = read(saved(pd.concat([parts[0], sums[0], parts[1], sums[1]])))
    assert found.ids == frame["firm"].tolist()
    assert len(read(saved(frame[["grade", "spend", "visits"]])).x) == ROWS


@pytest.mark.parametrize(
    ("values", "features", "said"),
    [
        (["NA", "EU", "APAC"], ["c=APAC", "c=EU", "c=NA"], "data.missing=[NA]"),
        (["NA", "red", "blue"], ["c=blue", "c=red"], "mean in c (10)"),
        (["NA", "M", "F"], ["c=F", "c=M"], "mean in c (10)"),
        (["AA", "Aa", "aa"], ["c=AA", "c=Aa", "c=aa"], "c (3)"),
        (["1", "2", "3+"], ["c=1", "c=2", "c=3+"], "Warning"),
        (["<0.01", "0.5", "0.7"], ["c"], "read as its limit"),
        (["02134", "10001", "94105"], ["c=10001", "c=2134", "c=94105"], "holds codes"),
        (["1 year", "2 years", "5 years"], ["c"], "without its 'year'"),
        (["(0, 5]", "(5, 9]", "(9, 12]"], ["c=(0, 5]", "c=(5, 9]", "c=(9, 12]"], "c (3)"),
    ],
)
def test_what_a_column_is_taken_for_is_said(values, features, said):
    found = read(saved(pd.DataFrame({"x": measurements()["spend"], "c": values * (ROWS // 3)})))
    assert (found.features[1:], said in found.text) == (features, True)


def test_measurements_are_not_taken_for_keys_and_a_guess_can_be_overruled():
    different = np.random.default_rng(0).permutation(1000)[:ROWS]
    frame = pd.DataFrame({"amount_paid": different, "rising": np.sort(different)})
    frame["rank"] = different.argsort()
    assert read(frame).features == ["amount_paid", "rising"]
    assert read(frame).ids == [str(rank) for rank in frame["rank"]]
    assert read(frame, numbers=["rank"]).features == list(frame)


def test_a_few_numbers_among_one_word_are_not_categories():
    frame = pd.DataFrame({"x": range(0, 200, 5), "dose": [*np.arange(12) / 7, *["refused"] * 28]})
    with pytest.raises(InputError, match=r"'refused'.*data\.missing"):
        read(saved(frame))
    assert np.isnan(read(saved(frame), numbers=["dose", "x"]).x[:, 1]).sum() == 28


@pytest.mark.parametrize("form", ["table", "array"])
def test_a_large_offset_takes_no_differences_away(form):
    seconds = np.random.default_rng(0).integers(0, 60, ROWS)
    frame = pd.DataFrame({"x": measurements()["spend"], "time": 1_700_000_000 + seconds})
    found = read(saved(frame) if form == "table" else frame.to_numpy())
    assert found.x[:, 1].tolist() == (seconds - seconds.min()).tolist()


def expected_cases():
    file = SHARED / "cases/tables/expected.csv"
    return list(csv.DictReader(file.read_text().splitlines())) if file.exists() else []


@needs_shared
@pytest.mark.parametrize("case", expected_cases(), ids=lambda case: case["file"])
def test_the_collected_cases(case):
    file = SHARED / "cases/tables" / case["file"]
    encoding = {"cp1252": "cp1252", "utf16": "utf-16"}.get(file.stem, "utf-8")
    found = read(file, encoding=encoding)
    assert found.x.shape == (int(case["rows"]), int(case["features"]))
    if case["column"]:
        name = case["column"]
        column = found.x[:, found.features.index(name) if name in found.features else int(name)]
        assert np.nanmean(column) == pytest.approx(float(case["column_mean"]), abs=0.01)


def test_a_last_row_is_a_statistic_only_if_its_numbers_are():
    frame = measurements()[FEATURES[:3]].astype(float)
    frame.insert(
        0, "name", [f"person {letter}{letter}" for letter in map(chr, range(65, 65 + ROWS))]
    )
    for name, numbers, rows in (
        ("Max", [90, 2, 0.1], 31),
        ("Mean", frame[FEATURES[:3]].mean(), 30),
    ):
        frame.loc[ROWS] = [name, *np.round(numbers, 2)]
        assert len(read(saved(frame)).x) == rows
        frame = frame[:ROWS].copy()


def test_spaces_within_a_cell_divide_nothing():
    Path("labels.csv").write_text("label\n" + "Class 1\nClass 2\n" * (ROWS // 2))
    assert read(saved(measurements()), labels="labels.csv").labels[:2] == ["Class 1", "Class 2"]


@pytest.mark.parametrize("header", ["", "text\n"])
def test_a_file_of_texts_keeps_its_short_first_line(header):
    texts = ["Great, thanks", *["It came late, and the box was wet"] * 5]
    Path("texts.txt").write_text(header + "\n".join(texts))
    (view,) = open_source(["texts.txt"], Request(ReadOptions())).views
    assert view.table.read()[0].to_pylist() == texts


def test_names_with_a_gap_serial_dates_and_a_full_stop_add_no_features():
    frame = measurements().assign(name=[None, *(f"Anna{letter}" for letter in range(ROWS - 1))])
    frame["order date"] = 45_000 + np.arange(ROWS) % 7
    frame.loc[0, "plan"] += "."
    assert read(saved(frame)).features == FEATURES

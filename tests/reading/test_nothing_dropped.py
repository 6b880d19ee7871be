"""No real sample or measurement is left out on a guess, and ordinary files open."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from training.core.errors import InputError
from training.data import limits

from support import command, read

ROWS = 60
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(5, 1, size=(ROWS, 3)).round(3)
NUMBERS = pd.DataFrame(X).add_prefix("f")
WORDS = np.array(["the", "quick", "parcel", "was", "late", "again", "and", "nobody", "came"])
TEXTS = [" ".join(RANDOM.choice(WORDS, 9)) for _ in range(ROWS)]


def headline(*arguments):
    outcome = command("inspect", *arguments)
    return outcome.out.partition("\n")[0] or outcome.err


@pytest.mark.parametrize(
    "name", ["Chlorid", "copy_number", "mobile", "cell", "serial", "target", "index", "Rate_Code"]
)
@pytest.mark.parametrize("ends", [(5, 200), (1000, 90_000)])
def test_a_name_alone_makes_no_measurement_an_id(name, ends):
    values = np.random.default_rng(1).integers(*ends, ROWS)
    assert name in read(NUMBERS.assign(**{name: values})).features


def test_fractions_are_no_ids_or_labels_and_a_sorted_measurement_is_no_key():
    frame = NUMBERS.set_axis(["pipe_ID", "class", "label"], axis=1)
    frame.insert(0, "income", np.sort(np.random.default_rng(1).integers(20_000, 90_000, ROWS)))
    assert read(frame).features == list(frame)


@pytest.mark.parametrize("ending", [",,", ""])
def test_reviews_without_a_rating_are_no_footer(ending):
    lines = [f"{text},{a},{b}" for text, (a, b, _) in zip(TEXTS[:-3], X, strict=False)]
    lines += [text + ending for text in TEXTS[-3:]]
    Path("t.csv").write_text("\n".join(["text,stars,votes", *lines]))
    assert headline("t.csv") == "60 samples, 2 features and text"


@pytest.mark.parametrize(
    "start", ["#fail", "# 1", "// so", "% off", "https://t.example/a", "10:15"]
)
def test_a_post_may_start_with_anything(start):
    posts = [f"{start} {text}" for text in TEXTS]
    Path("posts.txt").write_text("\n".join([*posts[:2], *TEXTS[2:]]))
    NUMBERS.assign(post=posts)[["post", "f0"]].to_csv("posts.csv", index=False)
    assert headline("posts.txt") == "60 samples, text"
    assert headline("posts.csv") == "60 samples, 1 features and text"


@pytest.mark.parametrize(
    "letters", ["包裹今天还没有到客服也不回复", "พัสดุยังไม่มาถึงเลย", "にもつがまだとどきません"]
)
@pytest.mark.parametrize("file", ["t.txt", "t.csv"])
def test_lines_in_a_language_without_spaces_have_no_header(letters, file):
    lines = ["".join(RANDOM.choice(list(letters), 14)) for _ in range(ROWS)]
    Path(file).write_text("\n".join(lines), encoding="utf-8")
    assert headline(file) == "60 samples, text"


def test_a_row_of_words_is_listed_with_its_id():
    frame = NUMBERS.astype(object).assign(id=[f"s{n}" for n in range(ROWS)])
    frame.iloc[[0, 30], :3] = "pending"
    assert "s0, s30: it has words where the others have numbers" in read(frame).text


def test_a_firm_called_total_is_a_sample():
    frame = NUMBERS.assign(firm=[*(f"Firm{n}" for n in range(ROWS - 1)), "Total"])
    assert len(read(frame).x) == ROWS


def test_totals_per_cents_categories_and_dates_read_alike_in_every_format():
    shares = RANDOM.integers(0, 100, ROWS)
    frame = NUMBERS.assign(share=shares / 100, colour=pd.Categorical(WORDS[np.arange(ROWS) % 2]))
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(shares, "D")
    frame.insert(0, "id", [f"s{n}" for n in range(ROWS)])
    expected = read(frame)
    frame = pd.concat([frame, pd.DataFrame([{"id": "Total", **NUMBERS.sum()}])], ignore_index=True)
    frame["colour"] = frame["colour"].astype("category")
    frame.assign(share=[*(f"{n}%" for n in shares), None]).to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    frame.to_feather("t.feather")
    frame.assign(day=frame["day"].dt.as_unit("ms").astype(int).where(frame["day"].notna())).to_json(
        "t.json", orient="records"
    )
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for cell in writer.book.active["E"]:
            cell.number_format = "0%"
    for data in (frame, *Path().glob("t.*")):
        found = read(data)
        assert (found.ids, found.features) == (expected.ids, expected.features)
        np.testing.assert_allclose(found.x, expected.x, rtol=1e-6)


@pytest.mark.parametrize("names", [("part-2.csv", "part-10.csv"), ("a.csv", "b.jsonl")])
def test_files_with_the_same_columns_are_one_table(names):
    Path("export").mkdir()
    first, second = (Path("export", name) for name in names)
    pd.concat([NUMBERS[:25], NUMBERS[:25].sum().to_frame().T]).to_csv(first, index=False)
    later = NUMBERS[25:][["f2", "f0", "f1"]]
    if second.suffix == ".csv":
        later.to_csv(second, index=False)
    else:
        later.to_json(second, orient="records", lines=True)
    np.testing.assert_allclose(read("export" if second.suffix == ".csv" else [first, second]).x, X)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (NUMBERS + 1, "the same columns and as many rows"),
        (NUMBERS.assign(extra=X[:, 0]), "only one has extra"),
    ],
)
def test_files_that_could_be_parts_or_views_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        read([NUMBERS, other])


@pytest.mark.parametrize("prefix", ["", "GSM1_"])
def test_a_10x_folder_its_matrix_and_a_turned_table_give_cells_as_samples(prefix):
    counts = RANDOM.poisson(3, (25, 12))
    cells, genes = [f"AC{n}-1" for n in range(12)], [f"GENE{n}" for n in range(25)]
    Path("tenx").mkdir()
    with gzip.open(f"tenx/{prefix}matrix.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_array(counts))
    pd.Series(cells).to_csv(f"tenx/{prefix}barcodes.tsv.gz", index=False, header=False)
    pd.Series(genes).to_csv(f"tenx/{prefix}features.tsv.gz", sep="\t", header=False)
    table = pd.DataFrame(counts, pd.Index(genes, name="gene"), cells)
    table.to_csv("t.tsv", sep="\t")
    turned = [read(data, samples="columns") for data in ("t.tsv", table)]
    for found in (read("tenx"), read(f"tenx/{prefix}matrix.mtx.gz"), *turned):
        assert (found.ids, found.features, found.x.tolist()) == (cells, genes, counts.T.tolist())


@pytest.mark.parametrize(
    ("data", "key"),
    [
        ("t.parquet", "header=false"),
        ("t.parquet", "delimiter=;"),
        ("t.parquet", "channels=first"),
        ("t.parquet", "image_size=8"),
        ("t.csv", "sheet=one"),
        ("t.npz", "categories=[x]"),
        ("t.npz", "skip_rows=1"),
    ],
)
def test_a_key_that_can_have_no_effect_is_refused(data, key):
    NUMBERS.to_parquet("t.parquet")
    NUMBERS.to_csv("t.csv", index=False)
    np.savez("t.npz", x=X)
    assert f"data.{key.partition('=')[0]} has no effect" in headline(data, "--set", f"data.{key}")


def test_a_missing_value_that_is_named_counts_in_arrays_too():
    x = np.where(np.arange(3) == 0, -99, X)
    x[:30, 0] = X[:30, 0]
    for data in (x, scipy.sparse.csr_array(x), pd.DataFrame(x).astype(str)):
        assert np.isnan(read(data, missing=["-99"]).x).sum() == 30


@pytest.mark.parametrize("quote", ["", '"'])
def test_lines_up_to_the_limit_are_read(quote):
    texts = [*TEXTS[:3], quote + "very late " * 30_000 + quote, *TEXTS[4:]]
    Path("t.csv").write_text("\n".join(["text", *texts]))
    assert headline("t.csv") == "60 samples, text"
    Path("t.csv").write_text("text\n" + "a" * (2**23 + 1))
    assert "a line longer than 8,388,608 characters" in headline("t.csv")


def test_series_of_unequal_length_are_padded():
    series = [RANDOM.normal(size=RANDOM.integers(5, 9)).round(2).tolist() for _ in range(ROWS)]
    padded = np.array([row + [np.nan] * (8 - len(row)) for row in series])
    Path("t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in series))
    Path("t.jsonl").write_text("".join(json.dumps({"values": row}) + "\n" for row in series))
    pd.DataFrame({"values": series}).to_csv("lists.csv", index=False)
    for data in ("t.csv", "t.jsonl", "lists.csv", series, padded[:, :, None]):
        np.testing.assert_allclose(read(data).x, padded, rtol=1e-6)


@pytest.mark.parametrize("value", [None, " "])
def test_a_workbook_ends_at_its_last_value(value):
    book = openpyxl.Workbook()
    for row in (list(NUMBERS), *X.tolist()):
        book.active.append(row)
    book.active.cell(100_000, 16_384, value).number_format = "0.00"
    book.save("t.xlsx")
    np.testing.assert_allclose(read("t.xlsx").x, X)


def test_a_small_file_is_refused_by_what_it_would_expand_to(monkeypatch):
    monkeypatch.setattr(limits, "_total_memory", lambda: 10_000_000)
    Path("t.jsonl.gz").write_bytes(gzip.compress(b'{"a": 1}\n' * 100_000))
    Path("t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 1_000_000))
    Path("t.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n2000000000 9 1\n1 1 1\n"
    )
    scipy.io.savemat("t.mat", {"x": np.zeros((200_000, 10), np.uint8)}, do_compression=True)
    pd.DataFrame(np.zeros((200_000, 10))).add_prefix("f").to_parquet("t.parquet")
    with zipfile.ZipFile("t.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (200_000, 10)}
        np.lib.format.write_array_header_1_0(file, header)  # With no values, only this can tell.
    for file in Path().glob("t.*"):
        with pytest.raises(InputError, match="of this machine's memory"):
            read(file)


def measured(rows=30):
    numbers = np.arange(rows)
    return pd.DataFrame({"a": numbers + 0.5, "b": numbers % 7 + 0.25, "c": numbers % 5 + 0.75})


def test_a_second_header_in_another_order_is_refused():
    frame = measured()
    Path("t.csv").write_text(frame.to_csv(index=False) + frame[["c", "a", "b"]].to_csv(index=False))
    with pytest.raises(InputError, match="data row 31 is a second header"):
        read("t.csv")


def test_two_stray_quotes_in_a_tsv_do_not_swallow_the_rows_between_them():
    lines = [f"{n}.5\t{n % 7}\tpipe" for n in range(30)]
    lines[10], lines[20] = '10.5\t3\t"big', '20.5\t6\tpipe 5"'
    Path("t.tsv").write_text("\n".join(["a\tb\tkind", *lines]))
    with pytest.raises(InputError, match="line 12 has a quote"):
        read("t.tsv")


def test_files_whose_columns_differ_in_letter_case_are_no_views():
    measured().to_csv("jan.csv", index=False)
    (measured() + 0.1).rename(columns=str.upper).to_csv("feb.csv", index=False)
    with pytest.raises(InputError, match="parts of one table"):
        read(["jan.csv", "feb.csv"])


@pytest.mark.parametrize("form", ["parquet", "feather", "frame"])
def test_durations_and_records_mean_the_same_in_every_typed_format(form):
    frame = measured().assign(took=pd.to_timedelta(np.arange(30), unit="s"))
    frame["at"] = [{"u": n / 4, "v": {"w": n % 3 + 0.5}} for n in range(30)]
    if form != "frame":
        getattr(frame, f"to_{form}")(f"t.{form}")
    found = read(frame if form == "frame" else f"t.{form}")
    assert found.features == ["a", "b", "c", "at.u", "at.v.w"]
    assert found.x[5].tolist() == [5.5, 5.25, 0.75, 1.25, 2.5]


def test_a_merged_cell_holds_for_each_of_its_rows():
    frame = measured().assign(site=np.repeat(["north", "south", "east"], 10), run=np.arange(30) % 4)
    frame.set_index(["site", "run"]).to_excel("merged.xlsx", merge_cells=True)
    frame.set_index(["site", "run"]).to_csv("plain.csv")
    assert np.array_equal(read("merged.xlsx").x, read("plain.csv").x)


def test_fortrans_exponents_are_numbers_and_section_numbers_are_ids():
    lines = [f"{n // 15 + 1}.{n % 15 + 1},{n + 1}.25D-01,{n % 7}" for n in range(30)]
    Path("t.csv").write_text("\n".join(["id,a,b", *lines]))
    found = read("t.csv")
    assert (found.features, found.ids[9]) == (["a", "b"], "1.10")
    assert found.x[0, 0] == 0.125

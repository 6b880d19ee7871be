import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from training.core.errors import InputError
from training.data.prepare.scaling import Scaling

from support import read

CLEAN = "id,größe cm,weight,kind\n007,1.5,10,a\n008,2.25,-20,b\n009,3,30.5,a\n010,4.75,40,b\n"
X = [[1.5, 10], [2.25, -20], [3, 30.5], [4.75, 40]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def saved(content, name="table.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def check_is_the_clean_table(found):
    assert found.x.tolist() == X
    assert found.ids == ["007", "008", "009", "010"]
    assert found.labels == ["a", "b", "a", "b"]
    assert found.features == ["größe cm", "weight"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";"),
        CLEAN.rstrip(),
        CLEAN.replace("-", "−"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("ö", "o\u0308"),
        "Measurements 2024\n\n" + CLEAN,
        "Measurements;;;\n;;;\n" + EUROPEAN,
        "sep=;\n" + EUROPEAN,
        "\n".join(",".join(f'"{cell}"' for cell in row.split(",")) for row in CLEAN.split("\n")),
        "\ufeff" + ("Title\n" + EUROPEAN + ";;;\n").replace("\n", "\r\n"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(content):
    check_is_the_clean_table(read(saved(content), labels="kind"))


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("T.CSV.GZ", gzip.compress),
        ("t.tsv.bz2", bz2.compress),
        ("t.csv.xz", lzma.compress),
        ("t.csv.zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_tables(name, pack):
    check_is_the_clean_table(read(saved(pack(CLEAN.encode()), name), labels="kind"))


def test_a_zipped_table():
    with zipfile.ZipFile("t.csv.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    check_is_the_clean_table(read("t.csv.zip", labels="kind"))


def test_parquet_excel_and_dataframes_read_like_csv():
    frame = pd.read_csv(saved(CLEAN), dtype={"id": str})
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False, startrow=2)
    for data in ("t.parquet", "t.xlsx", frame, frame.set_index("id")):
        check_is_the_clean_table(read(data, labels="kind"))


def test_a_workbook_with_several_tables_must_be_told_which():
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    for name in ("Data", "Older"):
        sheet = book.create_sheet(name)
        for row in CLEAN.splitlines():
            sheet.append(row.split(","))
    book["Older"].sheet_state = "hidden"
    book.save("t.xlsx")
    check_is_the_clean_table(read("t.xlsx", labels="kind"))
    book["Older"].sheet_state = "visible"
    book.save("t.xlsx")
    with pytest.raises(InputError, match=r"Sheet, Data, Older.*data\.sheet"):
        read("t.xlsx")
    check_is_the_clean_table(read("t.xlsx", sheet="Data", labels="kind"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding):
    file = saved(CLEAN.encode(encoding))
    with pytest.raises(InputError, match=r"data\.encoding"):
        read(file)
    check_is_the_clean_table(read(file, encoding=encoding, labels="kind"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "more cells"),
        ("a,b\n1,2\n3,oops\n6,7\n8,9\n", r"'b'.*row 2.*'oops'.*data\.missing"),
        ("a;b\n1,5;1\n2,5;2\n3.5;3\n", r"'3\.5'.*comma marks decimals"),
        ("a,b\n1.5 kg,1\n2.5 kg,2\n700 g,3\n", "'700 g'.*the unit kg"),
        ("a,b\n950.5,1\n1.5K,2\n700,3\n", r"'1\.5K'.*no unit"),
        ("a,b\n1,[1.5 2. ... 3. 4.]\n2,[2.5 1. ... 3. 4.]\n", "saved with '...'"),
        ("a,b\n1,2\n3,4\n5\n", "fewer cells"),
        ("id,note\nx,one\ny,two\n", "no column that can be a feature"),
        pytest.param(",".join(["1"] * 30_001), "limit for a table is 30,000", id="wide"),
    ],
)
def test_what_cannot_be_settled_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_a_table_with_no_header_loses_no_row():
    assert read(saved("1.5,2\n3,4\n5,6\n")).x.tolist() == [[1.5, 2], [3, 4], [5, 6]]


def test_a_row_of_totals_and_a_row_of_units_are_left_out_and_pointed_out():
    file = saved(CLEAN.replace("kind\n", "kind\n,cm,kg,\n") + "Total,11.5,60.5,\n")
    found = read(file, labels="kind")
    check_is_the_clean_table(found)
    assert (
        "row 0: it has words where the others have numbers; Total: it sums up others" in found.text
    )


def test_a_dataframes_total_is_left_out_too_unless_it_is_to_be_kept():
    frame = pd.read_csv(saved(CLEAN + "Total,11.5,60.5,\n"))
    assert read(frame, labels="kind").x.tolist() == X
    assert read(frame, totals="keep").ids[-1] == "Total"


def test_row_and_column_numbers_that_pandas_writes_are_not_data():
    pd.DataFrame(X).to_csv("t.csv")
    assert read("t.csv").x.tolist() == X


@pytest.mark.parametrize("name", ["id", "ID", "customer_id", "patientId", "whatever"])
def test_the_id_is_never_a_feature(name):
    ids = ["p", "q", "r"] if name == "whatever" else ["11", "12", "13"]
    found = read(pd.DataFrame({"width": [1, 2, 4], name: ids, "humid": [3, 1, 2]}))
    assert (found.ids, found.features) == (ids, ["width", "humid"])


def test_a_named_id_and_ignored_columns():
    frame = pd.DataFrame({"code": [5, 6, 7], "a": [1, 2, 4], "b": [3, 1, 2]})
    found = read(frame, id="code", ignore=["b"])
    assert (found.ids, found.features) == (["5", "6", "7"], ["a"])
    with pytest.raises(InputError, match="Did you mean 'code'"):
        read(frame, id="cod")


def test_labels_are_no_features_even_if_not_asked_for():
    found = read(pd.DataFrame({"a": [1, 2, 4], "label": [0, 1, 0]}))
    assert (found.features, found.labels) == (["a"], None)
    assert "label: named like labels" in found.text


def test_gaps_constants_categories_and_dates_get_a_stated_treatment():
    rows = ["1,5,red,2024-01-02", "NA,5,blue,2024-01-03", "3,5,red,2024-01-04", "-99,5,red,"]
    found = read(saved("\n".join(["a,same,colour,day", *rows])), missing=["-99"])
    assert found.features == ["a", "colour=blue", "colour=red"]
    np.testing.assert_array_equal(found.x, [[1, 0, 1], [np.nan, 1, 0], [3, 0, 1], [np.nan, 0, 1]])
    for statement in ("mean in a (2)", "same: constant", "colour (2)", "day: dates"):
        assert statement in found.text


def test_a_list_column_holds_embeddings_and_file_names_beside_it_are_ids():
    pd.DataFrame({"file": ["a.jpg", "b.jpg"], "emb": [[1.0, 2], [3.0, 5]]}).to_parquet("t.parquet")
    found = read("t.parquet")
    assert (found.x.tolist(), found.ids) == ([[1, 2], [3, 5]], ["a.jpg", "b.jpg"])
    uneven = read(pd.DataFrame({"emb": [[1.0, 2], [3.0]]}))
    np.testing.assert_array_equal(uneven.x, [[1, 2], [3, np.nan]])
    assert "Warning: data: the lists in 'emb' have 1 to 2 values" in uneven.text


def test_scaling_undoes_units_and_drops_constants():
    x = np.random.default_rng(0).normal(size=(200, 3)) * [1, 1, 0]
    plain, scaled = Scaling.fit(x), Scaling.fit(x * [1000, 0.001, 1] + 5)
    assert plain.kept == scaled.kept == [0, 1]
    assert np.multiply(scaled.factor, [1000, 0.001]) == pytest.approx(plain.factor)


@pytest.mark.parametrize("mark", [",", "\t"])
def test_semicolons_inside_text_are_not_the_delimiter(mark):
    rows = ["size,tags", "1,a;b", "2,a;c", "3,a;b", "4,a;c"]
    found = read(saved("\n".join(rows).replace(",", mark)))
    assert found.features == ["size", "tags=a;b", "tags=a;c"]


def test_a_tab_can_be_named_as_the_delimiter():
    file = saved(CLEAN.replace(",", "\t"))
    check_is_the_clean_table(read(file, delimiter="tab", labels="kind"))


def test_a_mark_that_could_be_for_thousands_is_warned_of_and_can_be_named():
    file = saved("a;b\n1.200;1\n900;2\n")
    assert read(file).x[:, 0].tolist() == [1200, 900]
    assert "set data.decimal=point" in read(file).text
    for mark, first in (("comma", 1200), ("point", 1.2)):
        assert read(file, decimal=mark).x[0, 0] == pytest.approx(first)
        assert "Warning" not in read(file, decimal=mark).text
    with pytest.raises(InputError, match=r"'1\.5'.*comma marks decimals"):
        read(saved("a;b\n1.5;1\n900;2\n"), decimal="comma")


def test_ids_are_not_mistaken_for_a_header_nor_years_for_data():
    assert read(saved("id_0,1.5,2\nid_1,3,4\nid_2,5,6\n")).ids == ["id_0", "id_1", "id_2"]
    assert read(saved("country,2019,2020\nPeru,1,2\nChad,3,5\n")).features == ["2019", "2020"]


def test_truth_values_and_codes_read_alike_in_a_file_and_a_dataframe():
    frame = pd.DataFrame({"member": [True, False, True, True], "code": [1, 2, None, 1]})
    frame.to_csv("t.csv", index=False)
    from_file, from_frame = (read(data, categories=["code"]) for data in ("t.csv", frame))
    assert from_file.features == from_frame.features == ["member", "code=1", "code=2"]
    np.testing.assert_array_equal(from_file.x, from_frame.x)


def test_none_is_a_category_among_words_and_a_gap_among_numbers():
    found = read(saved("pain,dose\nNone,1\nMild,None\nNone,3\n"))
    assert found.features == ["pain=Mild", "pain=None", "dose"]


def test_bins_and_a_named_range_index():
    frame = pd.DataFrame({"age": pd.cut([1, 7, 2], [0, 5, 10])}).rename_axis("person")
    found = read(frame)
    assert found.features == ["age=(0, 5]", "age=(5, 10]"]
    assert "'person', such as 0" in found.text

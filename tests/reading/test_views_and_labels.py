from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from training.core.errors import InputError
from training.data.options import ReadOptions
from training.data.prepare.scaling import Scaling
from training.data.readers.reading import open_source
from training.data.source import Request
from training.data.tables.vectors import VectorLayout

from support import SHARED, command, needs_shared, read

FIRST = pd.DataFrame({"id": ["a", "b", "c"], "p": [1, 2, 3]})
SECOND = pd.DataFrame({"id": ["c", "a", "b"], "q": [30, 10, 20]})
JOINED = [[1, 10], [2, 20], [3, 30]]


def test_views_with_ids_are_joined_by_id():
    assert read([FIRST, SECOND]).x.tolist() == JOINED


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([FIRST, SECOND[:2]], "lacks 1 id.*: b"),
        ([FIRST, SECOND.assign(id=["c", "a", "a"])], "lacks 1 id|more than once"),
        ([FIRST[["p"]], SECOND[["q"]][:2]], "view 2 has 2, view 1 has 3"),
        (
            [FIRST[["p"]].assign(ward_id=[1, 1, 2]), SECOND[["q"]].assign(ward_id=[2, 1, 1])],
            "different order",
        ),
        ([FIRST, np.ones((3, 4, 4))], "holds images"),
    ],
)
def test_views_that_do_not_line_up_are_refused(views, message):
    with pytest.raises(InputError, match=message):
        read(views)


def test_a_folder_of_tables_is_views_and_its_labels_file_is_no_feature():
    Path("views").mkdir()
    FIRST.to_csv("views/a.csv", index=False)
    SECOND.to_parquet("views/b.parquet")
    Path("views/labels.csv").write_text("id,label\nb,2\nc,3\na,1\n")
    Path("views/._a.csv").write_bytes(b"\x00\x05\x16\x07")
    for data in ("views", sorted(Path("views").glob("[!.]*"))):
        found = read(data)
        assert (found.x.tolist(), found.labels) == (JOINED, ["1", "2", "3"])


def test_shards_are_one_table_and_other_splits_are_not_views():
    Path("set").mkdir()
    FIRST[:2].to_parquet("set/train-00000-of-00002.parquet")
    FIRST[2:].to_parquet("set/train-00001-of-00002.parquet")
    FIRST.to_parquet("set/test-00000-of-00001.parquet")
    found = read("set")
    assert found.ids == ["a", "b", "c"]
    assert "not read: test-00000" in found.text


def test_column_groups_are_views():
    frame = pd.DataFrame(np.arange(12).reshape(3, 4), columns=["a1", "b", "a2", "c"])
    found = read(frame, views={"a": ["a*"], "b": ["b"]})
    assert found.features == ["a1", "a2", "b"]
    assert "c: in none of data.views" in found.text


def test_a_narrow_view_counts_as_much_as_a_wide_one():
    random = np.random.default_rng(0)
    views = [random.normal(size=(300, 2)), 1000 * random.normal(size=(300, 50))]
    layout = VectorLayout.fit(open_source(views, Request(ReadOptions())), ReadOptions())
    x = np.hstack(views)
    variances = (x * Scaling.fit(x, layout).factor).var(axis=0)
    assert variances[:2].sum() == pytest.approx(variances[2:].sum())


@pytest.mark.parametrize(
    "content", ["cat\ndog\ncat\n", "animal\r\ncat\r\ndog\r\ncat", "id,animal\nb,dog\na,cat\nc,cat"]
)
def test_labels_in_their_own_file(content):
    Path("truth.csv").write_text(content)
    assert read(FIRST, labels="truth.csv").labels == ["cat", "dog", "cat"]


def test_labels_by_id_need_ids_or_row_numbers_to_match():
    Path("truth.csv").write_text("id,label\n2,c\n0,a\n1,b\n")
    assert read(FIRST[["p"]], labels="truth.csv").labels == ["a", "b", "c"]
    Path("truth.csv").write_text("id,label\nz,c\nx,a\ny,b\n")
    with pytest.raises(InputError, match="the data has no ids"):
        read(FIRST[["p"]], labels="truth.csv")


def test_wrong_labels_are_refused():
    np.save("truth.npy", [1, 2])
    with pytest.raises(InputError, match="2 labels for 3 samples"):
        read(FIRST, labels="truth.npy")
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        read(FIRST.assign(kind=list("xyx")), labels="knid")
    with pytest.raises(InputError, match="needs a folder of images"):
        read(FIRST, labels="folders")


@needs_shared
@pytest.mark.parametrize(
    ("path", "headline"),
    [
        ("cifar10/train.parquet", "10,000 colour images, 32×32"),
        ("cifar10/test.parquet", "5,000 colour images, 32×32"),
        ("cifar100/test.parquet", "10,000 colour images, 32×32"),
        ("gtsrb/train.parquet", "4,501 colour images, 35×35"),
        ("gtsrb/test.parquet", "2,001 colour images, 35×35"),
        ("flowers", "200 colour images"),
        ("embeddings/cifar10_test_dinov2_small.npz", "5,000 samples, 384 features"),
        ("mfeat", "2,000 samples, 6 views of 216, 76, 64, 6, 240, 47 features"),
        ("mat/Hdigit.mat", "10,000 samples, 2 views of 784, 256 features"),
        ("mat/Scene-15.mat", "4,485 samples, 3 views of 20, 59, 40 features"),
        ("mat/NGs.mat", "500 samples, 3 views of 2,000, 2,000, 2,000 features"),
        ("longtail/cifar10_dinov2.npz", "2,044 samples, 384 features"),
        ("longtail/hdigit.mat", "4,085 samples, 2 views of 784, 256 features"),
        ("longtail/mfeat.mat", "818 samples, 6 views"),
    ],
)
def test_real_data_sets_have_their_published_shape(path, headline):
    assert command("inspect", SHARED / "data" / path).out.startswith(headline)

import csv
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from results.storage import layout
from results.storage.lease import Holder, Lease
from results.storage.prediction_file import write_predictions
from results.storage.store import OutputError, Store
from results.tables.parquet import Tables
from results.tables.ranking import candidates, ranked
from results.tables.schemas import table_schemas
from training.answer.answers import CLUSTERS


@pytest.fixture(params=["folder", "uri"])
def store(request):
    folder = Path("my sweep é").absolute()
    return Store(folder if request.param == "folder" else folder.as_uri())


@pytest.fixture
def tables(store):
    tables = Tables(store)
    tables.create(table_schemas({"seed": int}, {"transform": str, "size": int}, ["entropy"]))
    return tables


def write(tables, trial, **row):
    tables.write_trial("trials", trial, tables.from_rows("trials", [{"trial": trial, **row}]))


def test_pandas_reads_a_table_at_every_stage(store, tables):
    def by_pandas():
        return pd.read_parquet(store.path("trials"))

    assert "param_transform" in by_pandas()
    write(tables, 1, state="failed")
    write(tables, 0, param_transform="diagonal", entropy=0.5)
    Path(store.path("trials/.abc.partial")).write_text("half a file")
    running = by_pandas()
    tables.merge("trials")
    assert store.names("trials") == ["all.parquet"]
    pd.testing.assert_frame_equal(by_pandas(), running)
    assert running["trial"].tolist() == [0, 1]


def test_a_merge_that_was_cut_short_doubles_nothing(store, tables):
    write(tables, 0, state="complete")
    left_behind = store.read("trials/trial-000000.parquet")
    tables.merge("trials")
    store.write("trials/trial-000000.parquet", left_behind)
    assert tables.read("trials")["trial"].to_pylist() == [0]


def test_a_damaged_file_is_named(store, tables):
    store.write("trials/trial-000003.parquet", b"rubbish")
    with pytest.raises(OutputError, match=r"trial-000003\.parquet is damaged"):
        tables.read("trials")


def hold(store, host, silent_for):
    holder = Holder(token="theirs", host=host, pid=1, heartbeat=time.time() - silent_for)
    store.write_json(layout.LEASE, holder.model_dump())


def test_one_driver_holds_a_sweep_at_a_time(store):
    with Lease(store), pytest.raises(OutputError, match="in use"), Lease(store):
        pass
    with Lease(store):
        assert Holder.read(store).seems_alive
    assert Holder.read(store) is None


def test_a_driver_elsewhere_is_replaced_after_two_silent_minutes(store):
    hold(store, "elsewhere", silent_for=60)
    with pytest.raises(OutputError, match=r"on elsewhere.*try again in"), Lease(store):
        pass
    hold(store, "elsewhere", silent_for=121)
    with Lease(store):
        assert Holder.read(store).is_here


def test_a_driver_that_was_replaced_stops_and_leaves_the_new_lease(store):
    def check_while_another_takes_over(lease):
        for _ in range(3000):
            hold(store, "elsewhere", silent_for=0)
            time.sleep(0.01)
            lease.check()

    with Lease(store, heartbeat_seconds=0.01) as lease:
        with pytest.raises(OutputError, match="taken over"):
            check_while_another_takes_over(lease)
        hold(store, "elsewhere", silent_for=0)
    assert Holder.read(store).host == "elsewhere"


def test_only_sound_complete_searched_trials_may_win_or_vote():
    sound = {"role": "search", "state": "complete", "collapsed": False, "out_of_time": False}
    changes = [
        {"objective": 0.5, "acc": 1.0},
        {"objective": 0.9, "collapsed": True},
        {"objective": 0.9, "state": "pruned"},
        {"objective": 0.9, "state": "failed"},
        {"objective": 0.9, "role": "repeat"},
        {"objective": 0.6, "acc": 0.1},
        {"objective": 0.8, "state": "pruned", "out_of_time": True},
    ]
    rows = [{**sound, "trial": trial, **change} for trial, change in enumerate(changes)]
    assert [row["trial"] for row in ranked(rows)] == [5, 0, 6, 2, 1]
    assert [row["trial"] for row in candidates(rows)] == [5, 0]
    assert [row["trial"] for row in candidates(rows[1:5] + rows[6:])] == [6]


def test_text_in_a_csv_cannot_become_a_formula():
    risky, plain = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"], ["-5", 'a,"b"\n=c', "é"]
    ids = risky + plain
    chunk = pa.Table.from_pylist([{"id": name, "cluster": 0} for name in ids], CLUSTERS)
    for name in ("p.csv", "p.parquet"):
        write_predictions(name, CLUSTERS, [chunk])
    with Path("p.csv").open(newline="", encoding="utf-8") as file:
        assert [row["id"] for row in csv.DictReader(file)] == [f"'{i}" for i in risky] + plain
    assert pd.read_parquet("p.parquet")["id"].tolist() == ids


def test_a_failed_prediction_leaves_the_earlier_file():
    def chunks():
        yield CLUSTERS.empty_table()
        raise ValueError("bad row")

    Path("p.csv").write_text("earlier")
    with pytest.raises(ValueError, match="bad row"):
        write_predictions("p.csv", CLUSTERS, chunks())
    assert [file.read_text() for file in Path().iterdir()] == ["earlier"]

"""Tells the new rows of some data from those that an answer has already."""

import numpy as np
import pandas as pd
import pyarrow as pa

from orchestration.progress import ProgressCallback
from training.core.errors import InputError, listing
from training.data.contents import digests
from training.data.source import Source

MOSTLY = 0.9


def new_samples(
    source: Source, predictions: pa.Table, contents: pa.Table, callback: ProgressCallback
) -> np.ndarray:
    """The positions of the samples that are new. Rows are known by their id and their values."""
    everyone = np.arange(source.count)
    given = pd.DataFrame({"id": source.ids_at(everyone), "digest": digests(source, everyone)})
    known = contents.select(["row", "digest"]).to_pandas()
    old = (
        predictions.select(["row", "id"])
        .to_pandas()
        .merge(known.astype({"digest": "Int64"}), how="left")
    )
    had_ids = not old["id"].equals(old["row"].astype(str).astype(old["id"].dtype))
    if source.ids is None and had_ids:
        raise InputError(
            f"{source.name} has no ids, and the sweep's rows have some, such as '{old['id'][0]}'. "
            "Give the new rows ids in the same way."
        )
    is_old = _is_among(given, old, ["id", "digest"])
    is_old |= given["id"].isin(old["id"][old["digest"].isna()]).to_numpy()
    if source.ids is None:
        return everyone[~is_old] if is_old.sum() == len(old) else _all_of(given, old, source)
    ids = old["id"].dropna()
    if len(changed := given["id"][~is_old & given["id"].isin(ids.drop_duplicates(keep=False))]):
        raise InputError(
            f"In {source.name}, {len(changed):,} id(s) have other values than the sweep saw: "
            f"{listing(changed, 5)}. Old rows keep their clusters, so they cannot change. Restore "
            "them or leave them out; if they are new rows, give them new ids."
        )
    if 0 < is_old.sum() < len(old):
        callback.note(
            f"{len(old) - is_old.sum():,} old row(s) are not in {source.name}. They stay."
        )
    return everyone[~is_old]


def _is_among(given: pd.DataFrame, old: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """Each old row stands for one given row, so a further copy of it is new."""

    def counted(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[keys].assign(copy=rows.groupby(keys, dropna=False).cumcount())

    joined = counted(given).merge(counted(old), how="left", indicator=True)
    return (joined["_merge"] == "both").to_numpy(copy=True)


def _all_of(given: pd.DataFrame, old: pd.DataFrame, source: Source) -> np.ndarray:
    """Without ids, data that does not begin with the old rows holds only new ones."""
    if _is_among(given, old, ["digest"]).sum() >= MOSTLY * len(old):
        raise InputError(
            f"{source.name} has most of the old rows, but some are changed, gone or moved, and "
            "without ids they cannot be matched. Give only the new rows."
        )
    return np.arange(source.count)

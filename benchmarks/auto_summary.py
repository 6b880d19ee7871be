"""The tables of auto_table.py. Each figure is a mean over sets of means over seeds."""

import pandas as pd

import auto_data
from auto_peers import PEERS, PEERS_WITHOUT_CLUSTERS

FAR_BELOW = 5


def print_tables(cells: pd.DataFrame) -> None:
    own = _of(cells, "auto")
    peers = {tool: _at_its_best(cells, tool, "acc").get("acc") for tool in PEERS}
    plain = _of(
        cells[cells.reindex(columns=["preprocessing"]).eq("standardised").any(axis=1)], "k-means"
    )
    table = 100 * pd.DataFrame({"k-means, standardised": plain.get("acc"), **peers}).astype(float)
    if len(own):
        table = table.join(100 * own[["winner", "best trial"]], how="outer")
        table["auto"] = 100 * own["acc"]
        _print("ACC", _by_group(table))
        leads = table.filter(like="k-means").sub(table["auto"], axis=0)
        is_below = (leads > FAR_BELOW).astype(float).where(leads.notna())
        counts = is_below.groupby(auto_data.part_of).sum(min_count=1)
        _print(f"Sets more than {FAR_BELOW} below", counts)
        _print_trust(cells.query("tool == 'auto'"))
        _print("ACC by set", table.join(own["seconds"]).sort_index())
    tools = ("auto without K", *PEERS_WITHOUT_CLUSTERS)
    found = {tool: rows for tool in tools if len(rows := _at_its_best(cells, tool, "ari"))}
    if found:
        ari = pd.DataFrame({tool: 100 * rows["ari"] for tool, rows in found.items()})
        _print("ARI without K", _by_group(ari))
        if len(open_runs := cells.query("tool == 'auto without K'")):
            _print_trust(open_runs)
        is_right = pd.DataFrame({t: r["clusters"] == r["classes"] for t, r in found.items()})
        for score, scale in (("clusters", 1), ("acc", 100)):
            by_set = pd.DataFrame({tool: scale * rows[score] for tool, rows in found.items()})
            _print(f"Without K, by set: {score}", by_set)
        _print("Sets with the true K", is_right.groupby(auto_data.part_of).sum())
    seeds = cells.groupby(["tool", "data"])["seed"].nunique().unstack(0)
    _print("Fewest seeds", seeds.groupby(auto_data.part_of).min())


def _of(cells: pd.DataFrame, tool: str) -> pd.DataFrame:
    return cells[cells["tool"] == tool].groupby("data").mean(numeric_only=True)


def _at_its_best(cells: pd.DataFrame, tool: str, score: str) -> pd.DataFrame:
    """The labels pick a standard tool's preprocessing for each set."""
    rows = cells[cells["tool"] == tool].reindex(columns=[*{*cells, "preprocessing"}])
    means = rows.groupby(["data", "preprocessing"], dropna=False).mean(numeric_only=True)
    return means.sort_values(score).groupby("data").tail(1).droplevel("preprocessing")


def _by_group(table: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for group in (*auto_data.GROUPS, "suite", "development"):
        wanted = auto_data.GROUPS if group == "suite" else (group,)
        of_group = table[table.index.map(auto_data.group_of).isin(wanted)]
        parts = {f"{group}, {part}": sets for part, sets in of_group.groupby(auto_data.part_of)}
        for name, sets in ({group: of_group} | parts if len(parts) > 1 else parts).items():
            rows[f"{name} ({len(sets)})"] = sets.mean(skipna=False)
    return pd.DataFrame(rows).T


def _print_trust(runs: pd.DataFrame) -> None:
    runs = runs.assign(part=runs["data"].map(auto_data.part_of), acc=100 * runs["acc"])
    by_set = runs.groupby(["part", "data"])[["acc", "confidence"]].mean()
    gaps = (100 * by_set["confidence"] - by_set["acc"]).abs().groupby("part").mean()
    _print("Confidence", gaps.to_frame("mean distance from ACC"))
    levels = runs.groupby(runs["part"] + ", " + runs["trust"])["acc"]
    _print("Trust", levels.agg(["size", "mean", "min"]))


def _print(title: str, table: pd.DataFrame) -> None:
    table = table.dropna(axis=1, how="all").astype(float)
    text = table.map(lambda value: "not run" if pd.isna(value) else f"{value:.1f}")
    for row in [[title, *table.columns], ["---"] * (1 + text.shape[1]), *text.itertuples()]:
        print("|", " | ".join(row), "|")
    print()

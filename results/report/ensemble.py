"""How far the ensemble's members agree, and what their vote adds."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from results.report import charts
from results.report.blocks import Block, Chart, Listing
from results.report.material import Material
from results.tables import score_tables
from results.tables.words import SCORE_NAMES, score

MAX_MEMBERS = 24
MAX_COMPARED_ROWS = 10_000
_COMPARED = {"consensus": "ensemble", "winner": "best single trial", "kmeans": "k-means"}
_SCORES = ("objective", "acc", "balanced_acc", "nmi")


def ensemble(material: Material) -> Iterator[Block]:
    if not material.condition.members:
        return
    if len(material.condition.members) > 1:
        yield _agreement(material)
    yield from _against_the_winner(material)
    caption = (
        "The saved model is the leading trial's encoder with a last layer fitted to the ensemble."
    )
    yield Listing("All answers", caption, score_tables.answers(material.condition))


def _agreement(material: Material) -> Chart:
    condition = material.condition
    members = sorted(condition.members, key=lambda row: -row["objective"])[:MAX_MEMBERS]
    count = len(material.assignments(members[0]))  # An update's rows are not among them.
    rows = np.random.default_rng(0).permutation(count)[:MAX_COMPARED_ROWS]
    votes = [material.assignments(member)[rows] for member in members]
    shares = np.eye(len(members))
    for a, b in combinations(range(len(members)), 2):
        alike = (
            (votes[a] == votes[b]).sum()
            if condition.info.task.trains_on_labels
            else _matched(votes[a], votes[b])
        )
        shares[a, b] = shares[b, a] = alike / len(rows)
    names = [member["trial"] for member in members]
    x, y = charts.named_axis(names, "trial"), charts.named_axis(names, "trial")
    y["range"].reverse()
    texts = [[f"{share:.0%}" for share in line] for line in shares]
    figure = charts.heat_map(shares, texts, x, y, zmin=min(0.5, shares.min()), zmax=1)
    caption = (
        f"The share of samples that two members put in the same {material.noun}, best member "
        f"first. On average, a member agrees with the answer on {condition.agreement:.1%}."
    )
    return Chart("Agreement between members", caption, {"": figure})


def _matched(first: np.ndarray, second: np.ndarray) -> int:
    """Each member numbers its clusters in its own way."""
    table = contingency_matrix(first, second)
    return table[linear_sum_assignment(table, maximize=True)].sum()


def _against_the_winner(material: Material) -> Iterator[Block]:
    split = material.condition.telling_split
    split = split if material.answer("consensus", split) else "train"
    rows = {name: row for key, name in _COMPARED.items() if (row := material.answer(key, split))}
    winner = material.answer("winner")
    assert winner is not None
    overruled = 1 - winner["agreement"]
    caption = f"The ensemble overrules the best trial on {overruled:.1%} of the samples."
    if len(material.condition.members) == 1 and not overruled:
        caption = "The ensemble has only this one member."
    elif note := material.condition.info.ensemble_note:
        caption += f" {note}"
    known = [name for name in _SCORES if all(row[name] is not None for row in rows.values())]
    columns = [name for name in known if not (name == "objective" and split != "train")]
    title = "The ensemble against the best single trial"
    if not columns:
        yield Block(title, f"{caption} A vote has no {material.objective} of its own.")
        return
    traces = []
    for number, (name, row) in enumerate(rows.items()):
        values = [row[column] for column in columns]
        style = {"color": charts.colour(number) if number < 2 else charts.GREY}
        labels: charts.Options = {
            "text": list(map(score, values)),
            "textposition": "outside",
            "cliponaxis": False,
        }
        traces.append(charts.bars(values, range(len(columns)), name, marker=style, **labels))
    names = [SCORE_NAMES.get(name, material.objective) for name in columns]
    x = charts.axis(f"on the {split} split")
    figure = charts.bar_rows(names, traces, x, height=140 + 64 * len(names))
    figure["layout"]["margin"]["r"] = 44  # For the longest bar's number.
    yield Chart(title, caption, {"": figure})

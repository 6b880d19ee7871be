"""Says what an update has changed."""

import numpy as np
from scipy.stats import fisher_exact

from orchestration.revisions.answer import Answer
from results.tables.words import counted, listed

SIGNIFICANCE = 0.05
"""For all clusters together."""

MAX_NAMED = 8


def growth_in_words(before: Answer, after: Answer) -> str:
    """No cluster loses a row, so one shrinks only in its share."""
    old, added = before.trained["cluster"].to_numpy(), after.trained[len(before.trained) :]
    clusters, new = after.tables["clusters"].to_pylist(), added["cluster"].to_numpy()
    names = {
        row["cluster"]: f"{row['cluster']} ({row['label'] or row['title']})" for row in clusters
    }
    proposed = [row for row in clusters if row["is_new"]]
    is_joined = np.isin(new, old)
    said = [
        f"{counted(len(new), 'row')} were added to {len(old):,}. {is_joined.sum():,} joined the "
        f"old clusters, {added['outlier'].to_numpy().sum():,} of them as outliers."
    ]
    made = [f"{names[row['cluster']]} with {counted(row['samples'], 'row')}" for row in proposed]
    said.append(f"New: cluster {_first_few(made)}." if made else "No cluster is new.")
    changes: dict[str, list[str]] = {"Grew": [], "Shrank": []}
    for number in np.unique(old).tolist():
        then, now, joined = (old == number).sum(), (new == number).sum(), is_joined.sum()
        test = fisher_exact([[then, len(old) - then], [now, joined - now]])
        if test.pvalue < SIGNIFICANCE / len(clusters):
            shares = f"{then / len(old):.0%} of the old rows and {now / len(new):.0%} of the new"
            changes["Grew" if test.statistic < 1 else "Shrank"].append(
                f"{names[number]}, with {shares}"
            )
    said += [f"{verb}: cluster {_first_few(own)}." for verb, own in changes.items() if own]
    if not any(changes.values()):
        said.append("No old cluster clearly grew or shrank beside the others.")
    return " ".join(said)


def _first_few(items: list[str]) -> str:
    return listed(
        [*items[:MAX_NAMED], *([f"{len(items) - MAX_NAMED} more"] if items[MAX_NAMED:] else [])]
    )

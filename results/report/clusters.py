"""What is in each cluster, or in each predicted class."""

import base64
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from results.report import charts
from results.report.blocks import Block, Card, Cards, Chart, Example, Group, Listing
from results.report.material import Material
from results.tables import score_tables

MAX_CARDS = 200
MAX_IMAGES = 1600
MAX_POINTS = 4000
MAX_NAMED_BARS = 60
EXAMPLES = 8
NAMED_EXAMPLES = 4
WIDEST_DIFFERENCE = 3
GROUPS_AT_A_GLANCE = 12
SURE = 0.95


def group_names(material: Material) -> dict[int, str]:
    """Of each cluster or class of the answer, by its number."""
    condition = material.condition
    if condition.info.task.trains_on_labels:
        known = {row["position"]: row["label"] for row in condition.classes}
        return {n: known.get(n, str(n)) for n in range(condition.info.clusters)}
    marks = {row["cluster"]: " (new)" for row in condition.clusters if row.get("is_new")}
    titles = condition.titles.items()
    return {n: (f"{n}: {title}" if title else str(n)) + marks.get(n, "") for n, title in titles}


def largest_groups(material: Material) -> list[Group]:
    sizes, names = _trained(material)["cluster"].value_counts(), group_names(material)
    total, rest = sizes.sum(), sizes.iloc[GROUPS_AT_A_GLANCE:]
    groups = [
        Group(
            n,
            charts.shortened(names[n]),
            f"{size:,} · {size / total:.0%}",
            round(100 * size / sizes.max()),
            charts.colour(n),
        )
        for n, size in sizes.iloc[:GROUPS_AT_A_GLANCE].items()
    ]
    others = Group(None, f"and {len(rest):,} smaller", f"{rest.sum():,}", 0, charts.GREY)
    return [*groups, others] if len(rest) else groups


def _trained(material: Material) -> pd.DataFrame:
    return material.predictions.query("split == 'train'")


def _mapped(material: Material) -> pd.DataFrame:
    return material.frame("samples").merge(
        _trained(material)[["row", "id", "cluster", "confidence"]]
    )


def clusters(material: Material) -> Iterator[Block]:
    if len(answers := _trained(material)):
        sizes, names = answers["cluster"].value_counts(), group_names(material)
        caption = f"The training samples that the answer puts in each {material.noun}."
        yield _sizes(material, {n: (name, sizes.get(n, 0)) for n, name in names.items()}, caption)
        if len(samples := _mapped(material)):
            yield _map(material, samples, names, len(answers))
        else:
            yield Block("Map and examples", "None are stored. Running the sweep again adds them.")
    elif material.best:
        sizes = np.sort(np.bincount(material.assignments(material.best)))[::-1]
        caption = (
            f"Of the best trial so far, trial {material.best['trial']}. The map and the examples "
            "come with the ensemble, when the sweep ends."
        )
        yield _sizes(material, {n: (str(n), size) for n, size in enumerate(sizes)}, caption)


def evidence(material: Material) -> Iterator[Block]:
    if len(rows := material.condition.evidence) > 1:
        meaning = "how much better the data separates than noise does"
        if material.condition.info.is_calibrated:
            meaning = "the ARI that is expected with the groupings that are likely to be right"
        caption = f"Support is {meaning}. The trials looked for {material.condition.info.clusters}."
        yield Listing("How many clusters", caption, score_tables.evidence(rows))


def _sizes(material: Material, bars: dict[int, tuple[str, int]], caption: str) -> Chart:
    """`bars` has each group's name and size, by its number."""
    names, sizes = map(list, zip(*bars.values(), strict=True))
    group, numbers = material.noun, range(len(bars))
    notes = (f"{group} {name}: {size:,}" for name, size in bars.values())
    style = {"color": list(map(charts.colour, bars))}
    ticks = names if material.condition.info.task.trains_on_labels else list(bars)
    x = charts.axis(group) if names[MAX_NAMED_BARS:] else charts.named_axis(ticks, group)
    picks = [{"cluster": number} for number in bars]
    trace = charts.bars(numbers, sizes, notes=notes, marker=style, customdata=picks)
    return Chart(
        "Sizes", caption, {"": charts.figure([trace], x, charts.axis("samples"), height=420)}
    )


def _map(material: Material, samples: pd.DataFrame, names: dict[int, str], total: int) -> Chart:
    shown = samples.sample(min(len(samples), material.most(MAX_POINTS)), random_state=0)
    styles = [charts.marker(number) for number in shown["cluster"]]
    marker: charts.Options = {key: [style[key] for style in styles] for key in ("color", "symbol")}
    notes = (
        (f"{_name_of(row)}: " if material.shows_samples else "")
        + f"{material.noun} {names[row.cluster]}, {row.confidence:.2f}"
        for row in shown.itertuples()
    )
    marker |= {"size": 5 if len(shown) > 300 else 7, "opacity": 0.75, "line": {"width": 0}}
    middles = shown.groupby("cluster")[["x", "y"]].median()[:MAX_NAMED_BARS]
    tag_of = names if material.condition.info.task.trains_on_labels else {n: str(n) for n in names}
    tags = [
        {"x": x, "y": y, "text": charts.literal(tag_of[number], 16), "showarrow": False}
        | {"bgcolor": "rgba(255,255,255,0.85)", "bordercolor": charts.colour(number)}
        | {"name": str(number), "captureevents": True}
        for number, x, y in middles.itertuples()
    ]
    hidden = charts.axis(visible=False)
    picks = shown[["cluster", "row"]].to_dict("records") if material.shows_samples else []
    trace = charts.points(shown["x"], shown["y"], notes=notes, marker=marker, customdata=picks)
    count = f"{len(shown):,} of the" if len(shown) < total else "all"
    caption = (
        f"t-SNE of the winner's features, for {count} {total:,} samples. Near points are alike. "
        "The gaps mean little, and training widens them."
    )
    return Chart(
        "Map", caption, {"": charts.figure([trace], hidden, hidden, annotations=tags, height=420)}
    )


def cards(material: Material) -> Iterator[Block]:
    answers, samples, names = _trained(material), _mapped(material), group_names(material)
    if samples.empty:
        return
    samples = samples[
        samples["example"].eq("typical")
        | (samples["example"].eq("doubtful") & (samples["confidence"] < SURE))
    ]
    groups = answers.groupby("cluster")
    numbers = sorted(groups.size().nlargest(material.most(MAX_CARDS)).index)
    has_images = samples["thumbnail"].notna().any()
    each = min(EXAMPLES, max(1, material.most(MAX_IMAGES) // (2 * len(numbers))))
    examples = samples[samples["example_rank"] < (each if has_images else NAMED_EXAMPLES)]
    examples = examples.sort_values("example_rank")
    features = material.frame("features")
    stability = {row["cluster"]: row["stability"] for row in material.condition.clusters}
    cards = [
        Card(
            number,
            card_anchor(material, number),
            f"{material.noun.capitalize()} {charts.shortened(names[number])}",
            charts.colour(number),
            _facts(groups.get_group(number), len(answers), stability.get(number)),
            _examples(examples[examples["cluster"] == number]),
            _features(features[features["cluster"] == number]),
        )
        for number in numbers
    ]
    caption = (
        "Beside each example are its id and its confidence. Typical ones have the highest, and "
        f"doubtful ones the lowest, if that is below {SURE}."
    ) * material.shows_samples
    if len(features):
        caption += " The gap is the difference from all other samples, in standard deviations."
    if features["feature"].str.startswith("“").any():
        caption += " For a word in quotes, the figures are the shares of texts that have it."
    if len(numbers) < groups.ngroups:
        caption += f" These are the largest {len(numbers):,} of {groups.ngroups:,}."
    yield Cards(f"Inside each {material.noun}", caption, cards)


def card_anchor(material: Material, cluster: int) -> str:
    return f"cluster-{cluster}-{material.condition.number}"


def _facts(members: pd.DataFrame, total: int, stability: float | None) -> str:
    facts = [
        f"{len(members):,} samples ({len(members) / total:.1%})",
        f"mean confidence {members['confidence'].mean():.2f}",
    ]
    if stability is not None:
        facts.append(f"stability {stability:.2f}")
    if len(labels := members["truth"].value_counts(normalize=True)):
        known = members["truth"].count()
        among = f"of the {known:,} with labels, " if known < len(members) else ""
        facts.append(
            f"{among}{labels.iloc[0]:.0%} labelled “{charts.shortened(labels.index[0], 60)}”"
        )
    return " · ".join(facts)


def _examples(rows: pd.DataFrame) -> dict[str, list[Example]]:
    found = {
        kind: [
            Example(
                _name_of(row),
                row.confidence,
                data_uri(row.thumbnail),
                row.text if isinstance(row.text, str) else None,
            )
            for row in rows[rows["example"] == kind].itertuples()
        ]
        for kind in ("typical", "doubtful")
    }
    return {kind: examples for kind, examples in found.items() if examples}


def _name_of(sample: Any) -> str:
    has_id = isinstance(sample.id, str) and sample.id not in ("", str(sample.row))
    return charts.shortened(sample.id) if has_id else f"row {sample.row}"


def data_uri(image: object) -> str | None:
    if not isinstance(image, bytes):
        return None
    return f"data:image/webp;base64,{base64.b64encode(image).decode()}"


def _features(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "name": charts.shortened(row.feature, 60),
            "mean": _amount(row.mean),
            "elsewhere": _amount(row.mean_elsewhere),
            "difference": row.difference,
            "length": round(100 * min(1, abs(row.difference) / WIDEST_DIFFERENCE)),
        }
        for row in rows.sort_values("difference", key=abs, ascending=False).itertuples()
    ]


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"

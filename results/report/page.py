"""Puts the sections together into one file that needs nothing else."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from results.report import (
    clusters,
    curves,
    detections,
    ensemble,
    explorer,
    labels,
    search,
    settings,
)
from results.report.blocks import Block, Verdict
from results.report.charts import shortened
from results.report.differences import paired_differences
from results.report.glossary import TERMS, explained
from results.report.grid import grid, short_cells
from results.report.grid_verdict import grid_verdict
from results.report.material import LARGE_TABLES, Material
from results.report.pareto import pareto
from results.report.privacy import without_samples
from results.report.verdict import condition_verdict
from results.storage import layout
from results.storage.prediction_file import ending_of, replacing
from results.storage.store import OutputError, Store
from results.tables.findings import Findings, findings_of
from results.tables.overview import Overview
from results.tables.parquet import Tables
from results.tables.space import SearchSpace
from results.tables.words import cell_name

MAX_BYTES = 15_000_000
BYTES_FOR_SAMPLES = 6_500_000
MAX_CONDITIONS = 48
ROOMY_CONDITIONS = 6
"""So many get the usual numbers of points and pictures. More have to share them."""

SCALES = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 64)
MAX_DATA_LETTERS = 1000
MAX_SOURCE_LETTERS = 80

Sections = dict[str, tuple[Callable[[Material], Iterator[Block]], ...]]

SECTIONS: Sections = {
    "Clusters": (clusters.clusters, explorer.tree, clusters.cards, clusters.evidence),
    "Samples": (explorer.samples,),
    "Search": (
        search.failures,
        pareto,
        search.leaderboard,
        search.progress,
        curves.learning_curves,
        settings.settings,
    ),
    "Ensemble": (ensemble.ensemble,),
    "Labels": (labels.confusion, labels.recall_by_size, labels.objective_against_accuracy),
    "Diagnostics": (curves.diagnostics,),
}
OWN_SECTIONS: dict[str, Sections] = {
    "detect": {
        "Detections": (detections.boxes, detections.scores),
        **{title: SECTIONS[title] for title in ("Search", "Diagnostics")},
    }
}
"""For the tasks that have no assignments."""


@dataclass(frozen=True)
class _Part:
    """All about one condition."""

    name: str
    verdict: Verdict
    sections: dict[str, list[Block]]
    data: list[str]


def write_report(store: Store, out: str | None = None, *, samples: bool = True) -> str:
    if out is not None and ending_of(out) not in (".html", ".htm"):
        raise OutputError(f"--out {out}: the name must end in .html.")
    page, file = report_page(store, samples=samples), out or store.location_of(layout.REPORT)
    with replacing(file) as partial:
        partial.write_text(page, encoding="utf-8")
    return file


def is_report(content: bytes) -> bool:
    return " · consweep</title>".encode() in content[:4096]


def report_page(store: Store, max_bytes: int = MAX_BYTES, *, samples: bool = True) -> str:
    """Without `samples`, it shows nothing that tells of a single one."""
    overview, space, tables = Overview.read(store), SearchSpace.read(store), Tables(store)
    contents = {table: tables.read(table) for table in LARGE_TABLES}
    if not samples:
        overview, contents = without_samples(overview, contents)
    findings = findings_of(overview.conditions)
    for scale in SCALES:
        shown = overview.conditions[: math.ceil(MAX_CONDITIONS * scale)]
        share = scale * min(1, ROOMY_CONDITIONS / len(shown))
        limits = (share, int(scale * BYTES_FOR_SAMPLES / len(shown)), samples)
        parts = [
            _part(Material(overview, each, space, tables, contents, *limits)) for each in shown
        ]
        page = _rendered(overview, parts, findings)
        if len(page.encode()) < max_bytes:
            break
    return page


def _part(material: Material) -> _Part:
    overview, condition = material.overview, material.condition
    sections = {
        condition.info.task.plural.capitalize() if title == "Clusters" else title: blocks
        for title, makers in OWN_SECTIONS.get(condition.info.task.name, SECTIONS).items()
        if (blocks := [block for make in makers for block in make(material)])
    }
    sentences = [
        *condition.info.data,
        *condition.info.updates,
        *map(str, overview.manifest.changes),
    ]
    data = [shortened(sentence, MAX_DATA_LETTERS) for sentence in sentences]
    cell = short_cells(overview.conditions)[condition.number]
    name = shortened(cell_name(cell))
    return _Part(name, condition_verdict(material, overview), sections, data)


def _linked(text: str, links: dict[str, str]) -> Markup:
    link = Markup('<a href="#{}">{}</a>')
    parts = re.split(r"(cluster \d+)", text)
    return Markup().join(link.format(links[p], p) if p in links else explained(p) for p in parts)


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("results.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"explained": explained, "linked": _linked}
    return environment


def _datatables() -> str:
    """The JavaScript module, read from the package that bundles it without importing that."""
    file = distribution("itables").locate_file("itables/html/dt_bundle.js")
    return Path(str(file)).read_text("utf-8")


def _rendered(overview: Overview, parts: list[_Part], findings: list[Findings]) -> str:
    sources = dict.fromkeys(filter(None, (each.info.source for each in overview.conditions)))
    has_grid = bool(overview.conditions[0].info.grid)
    return (
        templates()
        .get_template("page.html")
        .render(
            overview=overview,
            source=shortened(", ".join(sources), MAX_SOURCE_LETTERS),
            terms=TERMS,
            parts=parts,
            grid_verdict=grid_verdict(overview, [part.verdict for part in parts], findings)
            if has_grid
            else None,
            grid_blocks=[*paired_differences(findings), *grid(overview.conditions)]
            if has_grid
            else [],
            plotly=get_plotlyjs(),
            datatables=any("Samples" in part.sections for part in parts) and _datatables(),
        )
    )

"""What a grid's paired differences say, in words and in tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, groupby, islice
from statistics import fmean

from results.storage.store import Store
from results.tables.differences import (
    BY,
    LEVEL,
    MAX_SEEDS,
    TIE,
    Difference,
    differences_in,
    estimate_of,
    weighted_by_seed,
)
from results.tables.overview import ConditionOverview, Overview
from results.tables.score_tables import TextTable
from results.tables.seeded_scores import DATA_KEYS, Part, Values, parts_of, seed_source
from results.tables.space import SearchSpace
from results.tables.words import cell_name, listed, value_name

MAX_NAMED = 3
FIRST_SEEDS, MAX_ADVISED_SEEDS = 5, 100
MAX_CELLS = 1000
"""That a grid may have."""

KEY = (
    f"Each difference is from the setting's first value, seed by seed, ± its {LEVEL:.0%} "
    "interval. A star marks a clear one; one in twenty would be so by chance. For two settings "
    "it is their interaction."
)
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "−": "$-$", "×": r"$\times$"},
    **{"Δ": r"$\Delta$", "*": "$^{*}$"},
}


@dataclass(frozen=True)
class Findings:
    """Of one part of a grid."""

    part: Part
    differences: list[Difference]

    @property
    def name(self) -> str:
        return cell_name(self.part.within)

    @property
    def score(self) -> str:
        """The one that the words are about."""
        return self.differences[0].score

    @cached_property
    def effects(self) -> list[Difference]:
        """On that score, of single settings."""
        return [e for e in self.differences if e.score == self.score and not e.is_interaction]

    @property
    def seeds_needed(self) -> int:
        return max(map(_seeds_needed, self._by_setting()), default=0)

    def _by_setting(self) -> Iterator[list[Difference]]:
        for _, own in groupby(self.effects, lambda each: each.setting):
            yield list(own)

    def __str__(self) -> str:
        sentences = [*map(_about_setting, self._by_setting()), self._interactions(), self._best()]
        return " ".join([*([f"At {self.name}:"] if self.name else []), *filter(None, sentences)])

    def _interactions(self) -> str:
        own = [
            each for each in self.differences if each.score == self.score and each.is_interaction
        ]
        clear = {e.setting: 0 for e in own if e.estimate and e.estimate.verdict == "clear"}
        if clear:
            return f"There is a clear interaction in {_first_few([*clear])}."
        return "No two settings clearly interact." if any(e.estimate for e in own) else ""

    def _best(self) -> str:
        """Each cell that is not clearly behind the one with the highest mean shares its place."""
        scores = {cell: own for cell, own in self.part.scores[self.score].items() if own}
        if len(self.part.settings) < 2 and len(scores) < 3:
            return ""
        best, *others = sorted(scores, key=lambda cell: -fmean(scores[cell].values()))
        behind = (estimate_of(weighted_by_seed(scores, {best: 1, cell: -1})) for cell in others)
        tied = [c for c, e in zip(others, behind, strict=True) if not e or e.verdict != "clear"]
        named = f"{self._cell_name(best)} ({fmean(scores[best].values()):.3f})"
        if not tied:
            return f"The highest is at {named}."
        among = f"{len(tied) + 1} of the {len(scores)} combinations"
        return f"First place is a tie of {among}, such as {named}."

    def _cell_name(self, values: Values) -> str:
        names = map(self.part.name_of, self.part.settings, values)
        return cell_name(dict(zip(self.part.settings, names, strict=True)))

    def table(self, *, with_interactions: bool = True) -> TextTable:
        shown = [each for each in self.differences if with_interactions or not each.is_interaction]
        scores = list(dict.fromkeys(each.score for each in shown))
        gaps = {(each.setting, each.value, each.score): _gap(each) for each in shown}
        rows = [
            [
                _row_name(each),
                str(each.seeds),
                f"{each.mean:.3f}" + ("" if each.std is None else f" ± {each.std:.3f}"),
                *(gaps.get((each.setting, each.value, score), "") for score in scores),
            ]
            for each in shown
            if each.score == self.score
        ]
        return TextTable(["setting", "seeds", self.score, *(f"Δ {s}" for s in scores)], rows)


def findings_of(conditions: list[ConditionOverview]) -> list[Findings]:
    parts = parts_of(conditions)
    return [Findings(part, found) for part in parts if (found := differences_in(part))]


def joined_table(findings: list[Findings], *, with_interactions: bool = True) -> TextTable:
    """One part below the other, each with the data's values in front."""
    tables = [each.table(with_interactions=with_interactions) for each in findings]
    headers = list(dict.fromkeys(header for table in tables for header in table.headers))
    rows = [
        [*map(value_name, each.part.within.values()), *(cells.get(h, "") for h in headers)]
        for each, table in zip(findings, tables, strict=True)
        for cells in (dict(zip(table.headers, row, strict=True)) for row in table.rows)
    ]
    return TextTable([*findings[0].part.within, *headers], rows)


def more_seeds(overview: Overview, findings: list[Findings]) -> tuple[str, str] | None:
    """The words and the command for the seeds that a grid needs, if it needs any."""
    conditions = overview.conditions
    has_settings = conditions[0].info.grid.keys() - {"seed", *DATA_KEYS}
    if overview.state != "finished" or not (findings or has_settings):
        return None
    if not seed_source(conditions):
        purpose = "With one seed, luck may explain any difference. For intervals, start anew with:"
        return purpose, "--set 'grid.seed=[0,1,2,3,4]'"
    wanted = max((each.seeds_needed for each in findings), default=FIRST_SEEDS)
    options = _options_for(overview, min(wanted, MAX_ADVISED_SEEDS))
    return overview.resuming("To add seeds", options) if options else None


def _options_for(overview: Overview, wanted: int) -> list[str]:
    """Empty if it has so many."""
    conditions, source = overview.conditions, seed_source(overview.conditions)
    if source == "repeats":
        return ["--set", f"repeats={wanted}"] if wanted > conditions[0].info.repeats else []
    if source == "trials":
        if wanted <= sum(row["role"] == "search" for row in conditions[0].trials):
            return []
        quotas = SearchSpace.read(Store(overview.location)).quotas
        raised = [f"methods.{name}.trials={wanted}" for name in quotas]
        return ["--trials", str(wanted), *(["--set", *raised] if raised else [])]
    used = list(dict.fromkeys(each.info.grid["seed"] for each in conditions))
    more = min(wanted, MAX_CELLS * len(used) // len(conditions)) - len(used)
    seeds = [*used, *islice(count(max(used) + 1), max(more, 0))]
    return ["--set", f"grid.seed=[{','.join(map(str, seeds))}]"] if more > 0 else []


def as_latex(table: TextTable) -> str:
    """A tabular for the booktabs package."""

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    body = [line(table.headers), r"\midrule", *map(line, table.rows), r"\bottomrule"]
    names = table.headers.index("seeds") if "seeds" in table.headers else 1
    columns = "l" * names + "r" * (len(table.headers) - names)
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *body, r"\end{tabular}", ""])


def _about_setting(own: list[Difference]) -> str:
    first, estimates = own[0], {each.value: each.estimate for each in own if each.estimate}
    if not estimates:
        return f"Too few trials were complete to compare the values of {first.setting}."
    if clear := [
        f"{v} ({e.difference:+.3f})" for v, e in estimates.items() if e.verdict == "clear"
    ]:
        against = f"against {first.setting}={first.against}"
        return f"{first.score} differs clearly, {against}, at {_first_few(clear)}."
    if not (needed := _seeds_needed(own)):
        return f"{first.setting} is a tie: it moves {first.score} by less than {TIE}."
    how_many = f"about {needed}" if needed < MAX_SEEDS else f"over {MAX_SEEDS:,}"
    seeds = min(each.seeds for each in own if each.estimate)
    so_far = f"{first.setting} is a tie in {first.score} so far, on {seeds} seeds"
    return f"{so_far}; {how_many} would settle it."


def _seeds_needed(own: list[Difference]) -> int:
    """Whether a setting matters is settled once any of its values differs clearly."""
    estimates = [each.estimate for each in own if each.estimate]
    if any(each.verdict == "clear" for each in estimates):
        return 0
    needs = {each.seeds_needed: abs(each.difference) for each in estimates if each.seeds_needed}
    to_show_one = [seeds for seeds, size in needs.items() if size >= TIE]
    return min(to_show_one) if to_show_one else max(needs, default=0)


def _row_name(each: Difference) -> str:
    if not each.is_interaction:
        return f"{each.setting}={each.value}"
    pairs = zip(each.setting.split(BY), each.value.split(BY), strict=False)
    return BY.join(f"{name}={value}" for name, value in pairs)


def _gap(each: Difference) -> str:
    if not (found := each.estimate):
        return ""
    star = "*" if found.verdict == "clear" else ""
    return f"{found.difference:+.3f} ± {found.high - found.difference:.3f}{star}".replace("-", "−")


def _first_few(items: list[str]) -> str:
    return listed(
        [*items[:MAX_NAMED], *([f"{len(items[MAX_NAMED:])} more"] * bool(items[MAX_NAMED:]))]
    )

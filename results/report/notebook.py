"""A sweep's summary as a piece of HTML, for a notebook."""

from results.report.page import templates
from results.tables import score_tables
from results.tables.levels import about_levels
from results.tables.overview import Overview
from results.tables.trust import trust_in
from results.tables.warnings import warnings_about

MAX_CLUSTERS = 30


def summary_html(overview: Overview) -> str:
    condition, tables, sentences = overview.conditions[0], [], []
    if condition.info.grid:
        tables = [score_tables.comparison(overview.conditions)]
    elif condition.summary:
        shown, trust = condition.clusters[:MAX_CLUSTERS], trust_in(condition)
        tables = [
            *([score_tables.clusters(shown)] if shown else []),
            score_tables.answers(condition),
        ]
        rest = len(condition.clusters) - len(shown)
        sentences = [
            f"Trust: {trust.level}. {trust.detail}",
            f"The table `clusters` has {rest:,} more." if rest else "",
            about_levels(condition),
            *condition.info.updates[-1:],
        ]
    sentences += [] if condition.info.grid else warnings_about(condition)
    page = templates().get_template("notebook.html")
    return page.render(overview=overview, tables=tables, sentences=filter(None, sentences))

"""One HTML page about a sweep, made from its stored tables alone."""

from results.report.page import report_page, write_report

__all__ = ["report_page", "write_report"]

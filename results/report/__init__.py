"""One HTML page about a sweep, made from its stored tables alone."""

from results.report.page import is_report, report_page, write_report

__all__ = ["is_report", "report_page", "write_report"]

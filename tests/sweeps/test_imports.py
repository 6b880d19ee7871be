"""A circle of imports shows only when a program happens to enter it at the wrong module."""

import ast
from graphlib import TopologicalSorter

from support import ROOT

PACKAGES = ("consweep", "orchestration", "results", "search_spaces", "training")


def with_packages(module):
    parts = module.split(".")
    return {".".join(parts[: n + 1]) for n in range(len(parts))}


def run_by_importing(file):
    """The modules that its top-level imports run, with the packages that they are in."""
    names = set()
    for node in ast.parse(file.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ImportFrom):
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
    return {module for name in names for module in with_packages(name)}


def test_no_modules_import_each_other_in_a_circle():
    graph = {}
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        graph[name] = run_by_importing(file) - with_packages(name)
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("training.core.settings") < order.index("orchestration.driver")

"""Upgrades the manifest and the sweep file of formats 1 and 2. It needs no other library."""

import json
from pathlib import Path
from typing import Any

Document = dict[str, Any]

_RULES = "data.rules"
_CLASSIFIER = {"name": "classify", "trains_on_labels": True}
_CLASSIFIERS_WORDS = {"noun": "class", "plural": "classes", "column": "label"}


def upgraded_manifest(stored: Document) -> Document:
    """It keeps its `format_version` until the sweep is resumed."""
    if stored.get("defaults") is None:  # Format 1 recorded none.
        file = Path(__file__).with_name("format-1-defaults.json")
        stored["defaults"] = json.loads(file.read_bytes())
    rules = stored["identity"].pop(_RULES, stored["defaults"].get("keys", {}).pop(_RULES, 1))
    for condition in stored["conditions"]:
        if condition.get("classifies"):
            condition["task"] = _CLASSIFIER | _CLASSIFIERS_WORDS
        if condition["objective"] == "separation":
            condition.setdefault("ensemble_note", "It also refines the assignments with LDA.")
        is_workbook = condition.get("source", "").endswith((".xlsx", ".xlsm"))
        schema = schema_of_rules(rules) | ({"per_cent": 100} if is_workbook else {})
        condition.setdefault("data_schema", schema)
    return stored


def schema_of_rules(rules: int) -> Document:
    """What `data.rules` stood for, apart from what a model records of each column."""
    first = {"keeps_totals": True, "keeps_depth": False, "is_framed": False, "embedded": []}
    return {"per_cent": 1, "is_migrated": True} | ({} if rules > 1 else first)


def upgraded_sweep_file(document: Document) -> Document:
    """Format 2 wrote `data.rules`. The schema has taken its place."""
    if isinstance(document.get("data"), dict):
        document["data"].pop("rules", None)
    return document

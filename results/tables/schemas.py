"""The columns of each table."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

Columns = Mapping[str, pa.DataType]

_INT, _FLOAT, _TEXT = pa.int64(), pa.float64(), pa.string()
_ARROW_TYPES = {bool: pa.bool_(), int: _INT, float: _FLOAT, str: _TEXT}

SCORES = (
    "objective",
    *("acc", "balanced_acc", "nmi", "ari", "purity", "head_acc", "medium_acc", "tail_acc"),
    *("knn_acc", "knn_balanced_acc", "linear_acc", "linear_balanced_acc", "linear_top5"),
    "recovered_ratio",
)

_MEASURES: Columns = {
    **dict.fromkeys(SCORES, _FLOAT),
    "class_recall": pa.list_(_FLOAT),
    "empty_clusters": _INT,
    "size_entropy": _FLOAT,
    "collapsed": pa.bool_(),
}

KEYS = {
    "trials": ("trial",),
    "epochs": ("trial", "epoch"),
    "assignments": ("trial", "row"),
    "predictions": ("condition", "row"),
    "ensemble": ("condition", "trial"),
    "summary": ("condition", "answer", "split"),
    "classes": ("condition", "answer", "split", "position"),
    "clusters": ("condition", "cluster"),
    "tree": ("condition", "node"),
    "samples": ("condition", "row"),
    "contents": ("condition", "row"),
    "features": ("condition", "cluster", "position"),
    "evidence": ("condition", "clusters"),
    "skipped": ("condition", "split", "row"),
}
"""The tables, and the columns that identify a row of each."""

ANSWER_TABLES = (
    *("predictions", "ensemble", "summary", "classes", "clusters", "tree", "samples", "features"),
)
"""Those that change together when a run or an edit ends."""

OPTIONAL = ("tree", "samples", "contents", "features")
"""A stored sweep may lack these tables. They then read as empty."""


def table_schemas(
    grid: Mapping[str, type], parameters: Mapping[str, type], logged: Iterable[str]
) -> dict[str, pa.Schema]:
    """Return each table's schema for a sweep with these grid keys, parameters and metrics."""
    metrics = {**_MEASURES, "hint_acc": _FLOAT, "loss": _FLOAT, **dict.fromkeys(logged, _FLOAT)}
    tables: dict[str, Columns] = {
        "trials": {
            "trial": _INT,
            "role": _TEXT,
            "repeat_of": _INT,
            "copy_of": _INT,
            "state": _TEXT,
            "error": _TEXT,
            "traceback": _TEXT,
            "method": _TEXT,
            "seed": _INT,
            **_prefixed("param_", parameters),
            **metrics,
            "epochs": _INT,
            "progress": _FLOAT,
            "out_of_time": pa.bool_(),
            "parameters": _INT,
            "seconds": _FLOAT,
            "cpu_seconds": _FLOAT,
            "device": _TEXT,
            "device_seconds": _FLOAT,
            "pareto": pa.bool_(),
            "settings": _TEXT,
        },
        "epochs": {
            "trial": _INT,
            "epoch": _INT,
            "stage": _TEXT,
            "stage_progress": _FLOAT,
            **metrics,
        },
        "assignments": {"trial": _INT, "row": _INT, "cluster": _INT},
        "predictions": {
            "row": _INT,
            "id": _TEXT,
            "cluster": _INT,
            "label": _TEXT,
            "confidence": _FLOAT,
            "truth": _TEXT,
            "split": _TEXT,
            "outlier": pa.bool_(),
            "runner_up": _INT,
            "hint": _TEXT,
            "suggested": _INT,
            "name": _TEXT,
            "novelty": _FLOAT,
            "leaf": _INT,
            "ask_rank": _INT,
        },
        "ensemble": {"trial": _INT, "weight": _FLOAT, "objective": _FLOAT, "agreement": _FLOAT},
        "summary": {
            "answer": _TEXT,
            "split": _TEXT,
            "trial": _INT,
            **_MEASURES,
            "agreement": _FLOAT,
            "confidence": _FLOAT,
            **{f"{score}_std": _FLOAT for score in SCORES},
            **dict.fromkeys(("estimated_acc", "estimated_acc_low", "estimated_acc_high"), _FLOAT),
            "estimated_from": _TEXT,
            "caveat": _TEXT,
            "repeated_columns": pa.list_(_TEXT),
        },
        "classes": {
            "answer": _TEXT,
            "split": _TEXT,
            "position": _INT,
            "label": _TEXT,
            "training_samples": _INT,
            "recall": _FLOAT,
        },
        "clusters": {
            "cluster": _INT,
            "samples": _INT,
            "stability": _FLOAT,
            "label": _TEXT,
            "title": _TEXT,
            "is_new": pa.bool_(),
        },
        "tree": {
            "node": _INT,
            "parent": _INT,
            "level": _INT,
            "samples": _INT,
            "title": _TEXT,
            "cluster": _INT,
        },
        "contents": {
            "row": _INT,
            "digest": _INT,
            "text": _TEXT,
            "cells": _TEXT,
            "thumbnail": pa.binary(),
        },
        "samples": {
            "row": _INT,
            "x": _FLOAT,
            "y": _FLOAT,
            "example": _TEXT,
            "example_rank": _INT,
            "embedding": pa.list_(pa.float32()),
            "thumbnail": pa.binary(),
            "text": _TEXT,
        },
        "features": {
            "cluster": _INT,
            "position": _INT,
            "feature": _TEXT,
            "mean": _FLOAT,
            "mean_elsewhere": _FLOAT,
            "difference": _FLOAT,
        },
        "evidence": {
            "clusters": _INT,
            "leak": _FLOAT,
            "noise_leak": _FLOAT,
            "support": _FLOAT,
            "chosen": pa.bool_(),
            "certainty": _FLOAT,
            "is_good": pa.bool_(),
        },
        "skipped": {"split": _TEXT, "row": _INT, "id": _TEXT, "reason": _TEXT},
    }
    shared = {"condition": _INT, **_prefixed("grid_", grid)}
    return {name: pa.schema({**shared, **columns}) for name, columns in tables.items()}


def with_own_columns(
    schemas: Mapping[str, pa.Schema], scores: Iterable[str], others: Mapping[str, Iterable[str]]
) -> dict[str, pa.Schema]:
    """Add the columns that only one task has."""
    added = {table: [*scores] for table in ("trials", "epochs", "classes")}
    added["summary"] = [name for score in scores for name in (score, f"{score}_std")]
    return {
        table: pa.schema(
            [*schema, *((name, _FLOAT) for name in (*added.get(table, ()), *others.get(table, ())))]
        )
        for table, schema in schemas.items()
    }


def _prefixed(prefix: str, types: Mapping[str, type]) -> Columns:
    return {prefix + name: _ARROW_TYPES[kind] for name, kind in types.items()}

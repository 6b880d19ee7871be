"""JSON and JSON Lines, in the layouts that pandas, databases and web services write."""

import contextlib
import json
from pathlib import Path
from typing import Any

from training.data.limits import check_memory
from training.data.readers.files import reading
from training.data.tables.table import Table, frame_table
from training.data.tables.text_lines import opened_text
from training.errors import InputError

MEMORY_PER_BYTE = 8
"""What Python's objects take for each byte of JSON."""


def json_table(path: Path, encoding: str) -> Table:
    check_memory(str(path), MEMORY_PER_BYTE * path.stat().st_size, "Save it as Parquet.")
    with opened_text(path, encoding) as file:
        text = file.read()
    if not text.strip():
        raise InputError(f"{path} is empty.")
    with reading(path, "a table in JSON"):
        frame = _frame(_documents(path, text))
    return frame_table(path.name, frame, folder=path.parent)


def _documents(path: Path, text: str) -> Any:
    """Either ending is used for either kind of file."""
    lines = text.strip().split("\n")
    with contextlib.suppress(json.JSONDecodeError):
        json.loads(lines[0])
        if lines[1:]:
            return [_line(path, n, line) for n, line in enumerate(lines, start=1) if line.strip()]
    return json.loads(text)


def _line(path: Path, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {number:,} is not JSON: {error.msg}.") from None


def _frame(content: Any) -> Any:
    import pandas as pd

    if isinstance(content, dict) and {"columns", "data"} <= content.keys():
        return pd.DataFrame(content["data"], columns=content["columns"])
    if isinstance(content, dict):
        parts = list(content.values())
        if len(wrapped := list(filter(_are_records, parts))) == 1:
            return _frame(wrapped[0])
        if all(isinstance(part, dict) for part in parts):
            return _by_two_keys(content)
        return (
            pd.DataFrame(content) if any(isinstance(p, list) for p in parts) else _frame([content])
        )
    if _are_records(content):
        return pd.json_normalize(content)
    if not isinstance(content, list):
        raise ValueError("it holds one value, and no list of records")
    return pd.DataFrame(content).add_prefix("column")


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _by_two_keys(content: dict[str, dict[str, Any]]) -> Any:
    """The rows are the level whose keys are row numbers, or else the one with more keys."""
    import pandas as pd

    inner = next(iter(content.values()), {})
    are_numbers = [all(map(str.isdigit, keys)) for keys in (content, inner)]
    rows_first = are_numbers[0] if are_numbers[0] != are_numbers[1] else len(content) > len(inner)
    frame = pd.DataFrame.from_dict(content, "index" if rows_first else "columns")
    return frame.reset_index(drop=True) if are_numbers[not rows_first] else frame.rename_axis("key")

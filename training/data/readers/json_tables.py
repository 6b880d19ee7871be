"""JSON and JSON Lines, in the layouts that pandas, databases and web services write."""

import json
import re
from pathlib import Path
from typing import Any

from training.core.errors import InputError
from training.data.options import ReadOptions
from training.data.readers.arrow_tables import frame_table
from training.data.readers.text_files import check_unpacked_size, opened_text
from training.data.tables.table import Table

MEMORY_PER_BYTE = 8
"""What Python's objects take for each byte of JSON."""

_SPACE = re.compile(r"\s*")


def read_json(path: Path, options: ReadOptions) -> Table:
    """Either ending is used for either kind of file, so both are read as a row of documents."""
    check_unpacked_size(path, MEMORY_PER_BYTE)
    with opened_text(path, options.encoding) as file:
        text = file.read().rstrip()
    decoder, documents, end = json.JSONDecoder(), [], 0
    while space := end < len(text) and _SPACE.match(text, end):
        document, end = decoder.raw_decode(text, space.end())
        documents.append(document)
    if not documents:
        raise InputError(f"{path} is empty.")
    is_lines = len(documents) > 1 or (".jsonl" in path.name and _is_a_record(documents[0]))
    return frame_table(path.name, _frame(documents if is_lines else documents[0]), path.parent)


def _frame(content: Any) -> Any:
    """Of objects, since pandas would round long whole numbers in a column that has a gap."""
    import pandas as pd

    if isinstance(content, list):
        are_records = _are_records(content)
        frame = pd.DataFrame(
            [row or {} for row in content] if are_records else content, dtype=object
        )
        return frame if are_records else frame.add_prefix("column")
    if not isinstance(content, dict):
        raise ValueError("it holds one value, and no list of records")
    if {"columns", "data"} <= content.keys():
        return pd.DataFrame(content["data"], content.get("index"), content["columns"], dtype=object)
    if len(wrapped := list(filter(_are_records, content.values()))) == 1:
        return _frame(wrapped[0])
    if _is_a_record(content):
        return _frame([content])
    frame = pd.DataFrame(content, dtype=object)
    # The rows are the level whose keys are row numbers, or else the one with more keys.
    inner, outer = (all(str(key).isdigit() for key in keys) for keys in frame.axes)
    is_of_dicts = isinstance(next(iter(content.values())), dict)
    if is_of_dicts and (outer if outer != inner else frame.shape[1] > frame.shape[0]):
        frame = frame.T
    is_numbered = list(map(str, frame.index)) == list(map(str, range(len(frame))))
    return frame.reset_index(drop=True) if is_numbered else frame


def _is_a_record(value: Any) -> bool:
    return isinstance(value, dict) and not all(isinstance(v, dict | list) for v in value.values())


def _are_records(value: Any) -> bool:
    is_list = isinstance(value, list) and any(value)
    return is_list and all(isinstance(row, dict | None) for row in value)

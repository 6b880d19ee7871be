"""Turns the conditions' answers into OUT's final files, which change together or not at all."""

from collections import defaultdict
from collections.abc import Sequence

from orchestration.answering.answer import Answer
from orchestration.earlier import HINTS_FILE
from orchestration.inputs.condition_input import ConditionInput
from results.report import report_page
from results.storage import layout
from results.storage.manifest import Manifest, Status
from results.storage.store import Store
from results.tables.differences import as_latex, difference_table, differences
from results.tables.overview import Overview
from results.tables.parquet import Tables


def hints_file(inputs: Sequence[ConditionInput]) -> bytes:
    return HINTS_FILE.dump_json([item.kept_hints for item in inputs])


def publish_answers(
    store: Store, manifest: Manifest, inputs: Sequence[ConditionInput], answers: dict[int, Answer]
) -> None:
    """`answers` are by condition. The sweep has failed if one of them is absent."""
    files = {layout.model_file(number): answer.model for number, answer in answers.items()}
    parts, tables = defaultdict(list), Tables(store)
    for answer in answers.values():
        for table, rows in answer.tables.items():
            parts[table].append(rows)
    files |= dict(tables.whole_file(table, rows) for table, rows in parts.items())
    files |= {layout.HINTS: hints_file(inputs), layout.MANIFEST: manifest.as_file()}
    status = Status.read(store)
    ended = status.model_copy(
        update={"state": "finished" if len(answers) == len(inputs) else "failed"}
    )
    files[layout.STATUS] = ended.model_dump_json(indent=1).encode()
    preview = store.with_files(files)
    files[layout.REPORT] = report_page(preview).encode()
    if found := differences(Overview.read(preview).conditions):
        files[layout.DIFFERENCES] = as_latex(difference_table(found)).encode()
    # A program that reads the files directly sees this state until all of them are in place.
    Status.mark_unfinished(store)
    store.write_together(files, last=layout.STATUS)

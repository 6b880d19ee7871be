"""Turns the conditions' answers into OUT's final files, which change together or not at all."""

from collections.abc import Mapping

import pyarrow.compute as pc

from orchestration.earlier import HINTS_FILE, KeptHint
from orchestration.revisions.answer import Answer
from results.report import report_page
from results.storage import layout
from results.storage.manifest import Manifest, State, Status
from results.storage.store import Store
from results.tables.findings import as_latex, findings_of, joined_table
from results.tables.overview import Overview
from results.tables.parquet import Tables
from results.tables.schemas import ANSWER_TABLES


def publish_answers(
    store: Store,
    manifest: Manifest,
    hints: list[list[KeptHint]],
    answers: Mapping[int, Answer],
    state: State,
) -> None:
    """`answers` are by condition. The other conditions keep what they have."""
    files, tables = {}, Tables(store)
    for number, answer in answers.items():
        manifest.conditions[number].revision = answer.revision
        manifest.conditions[number].hints = len(hints[number])
        files[layout.model_file(number)] = answer.model
        if answer.leaves or store.exists(layout.leaves_file(number)):
            files[layout.leaves_file(number)] = answer.leaves.to_bytes() if answer.leaves else b""
    for table in (*ANSWER_TABLES, "contents"):
        parts = {
            n: a.contents if table == "contents" else a.tables.get(table)
            for n, a in answers.items()
        }
        if parts := {number: part for number, part in parts.items() if part is not None}:
            kept = tables.read(table)
            ordered = [
                parts[number] if number in parts else kept.filter(pc.field("condition") == number)
                for number in range(len(manifest.conditions))
            ]
            files.update([tables.whole_file(table, ordered)])
    files |= {layout.HINTS: HINTS_FILE.dump_json(hints), layout.MANIFEST: manifest.as_file()}
    ended = Status.read(store).model_copy(update={"state": state})
    files[layout.STATUS] = ended.model_dump_json(indent=1).encode()
    preview = store.with_files(files)
    files[layout.REPORT] = report_page(preview).encode()
    if found := findings_of(Overview.read(preview).conditions):
        files[layout.DIFFERENCES] = as_latex(joined_table(found)).encode()
    # A program that reads the files directly sees this state until all of them are in place.
    Status.mark_unfinished(store)
    store.write_together(files, last=layout.STATUS)

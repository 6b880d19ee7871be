"""Keeps the answer as it was before each of the user's changes, for `undo`."""

import io
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from orchestration.earlier import KeptHint
from orchestration.revisions.answer import Answer
from results.storage import layout
from results.storage.manifest import ConditionInfo
from results.storage.store import OutputError, Store
from results.tables.parquet import as_parquet
from results.tables.schemas import ANSWER_TABLES
from training.answer.model_file import with_frozen_parts_of, without_frozen_parts
from training.answer.stored_leaves import StoredLeaves

_HINTS = TypeAdapter(list[KeptHint])


class Snapshot(NamedTuple):
    answer: Answer
    hints: list[KeptHint]
    info: ConditionInfo

    def write(self, store: Store, condition: int) -> None:
        answer, file = self.answer, io.BytesIO()
        with ZipFile(file, "w") as archive:
            for table, rows in answer.tables.items():
                archive.writestr(f"{table}.parquet", as_parquet(rows))
            archive.writestr("model.safetensors", without_frozen_parts(answer.model))
            archive.writestr("leaves.npz", answer.leaves.to_bytes() if answer.leaves else b"")
            archive.writestr("hints.json", _HINTS.dump_json(self.hints))
            archive.writestr("condition.json", self.info.model_dump_json())
        store.write(layout.revision_file(condition, len(answer.revision.log)), file.getvalue())

    @classmethod
    def before(cls, answer: Answer, store: Store, condition: int, steps: int = 1) -> "Snapshot":
        name = layout.revision_file(condition, len(answer.revision.log) - steps)
        try:
            archive = ZipFile(io.BytesIO(store.read(name)))
        except (FileNotFoundError, BadZipFile):
            raise OutputError(f"Cannot undo: {store.path(name)} is missing or damaged.") from None
        info, leaves = (
            ConditionInfo.model_validate_json(archive.read("condition.json")),
            archive.read("leaves.npz"),
        )
        earlier = Answer(
            with_frozen_parts_of(answer.model, archive.read("model.safetensors")),
            {
                t: pq.read_table(pa.BufferReader(archive.read(f"{t}.parquet")))
                for t in ANSWER_TABLES
            },
            StoredLeaves.from_bytes(leaves) if leaves else None,
            info.revision,
        )
        return cls(earlier, _HINTS.validate_json(archive.read("hints.json")), info)

"""A base for what a pickled model holds, and what gains fields between releases."""

from typing import Any

from pydantic import BaseModel


class Growing(BaseModel):
    """A field that a pickle lacks gets its default."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = {**vars(type(self).model_construct()), **state["__dict__"]}
        super().__setstate__({**state, "__dict__": values})

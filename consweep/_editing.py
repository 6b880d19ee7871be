"""Changes a stored clustering: its clusters' names, their rows or their level; and undoes."""

import inspect
import os

from consweep._errors import one_input_error
from orchestration.revisions.editing import Editor, editor_of
from orchestration.revisions.edits import Draft
from results.storage.store import Store
from training.core.errors import InputError, near_miss

USAGE = {
    "rename": "rename CLUSTER NAME",
    "merge": "merge CLUSTER CLUSTER...",
    "split": "split CLUSTER [--into N]",
    "level": "level N",
    "undo": "undo",
}


def edit(
    out: str | os.PathLike[str],
    action: str,
    *arguments: int | str,
    into: int | None = None,
    condition: int | str | None = None,
) -> str:
    """Make a new revision of the answer in `out`, or undo the last. Return what has changed.

    The tables, the model and the report follow. The data is not needed.

    Args:
        out: The sweep's folder or URI, or its Result.
        action: "rename", "merge", "split", "level" or "undo".
        arguments: The clusters, each by its number or its name. For "rename", then the new name.
            For "level", a level of the table `tree`.
        into: For "split", the number of parts. By default 2.
        condition: Which cell of a grid, by number or as "key=value,...".
    """
    options = {} if into is None else {"into": into}
    _check_usage(action, arguments, options)
    with one_input_error(), editor_of(Store(out), condition) as editor:
        if hasattr(Editor, action):
            return getattr(editor, action)(*arguments)
        return editor.edit(lambda draft: getattr(draft, action)(*arguments, **options))


def _check_usage(action: str, arguments: tuple[int | str, ...], options: dict[str, int]) -> None:
    if action not in USAGE:
        allowed = "; ".join(USAGE.values())
        raise InputError(f"There is no edit '{action}'.{near_miss(action, USAGE)} Give: {allowed}.")
    change = getattr(Editor if hasattr(Editor, action) else Draft, action)
    try:
        inspect.signature(change).bind(None, *arguments, **options)
    except TypeError:
        raise InputError(
            f"Give it as: consweep edit OUT {USAGE[action]}. A name with spaces needs quotes."
        ) from None

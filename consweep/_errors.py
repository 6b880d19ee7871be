"""Users catch one kind of error for bad input, though `results` has its own."""

import contextlib
from collections.abc import Iterator

from results.storage.store import OutputError
from training.core.errors import InputError


@contextlib.contextmanager
def one_input_error() -> Iterator[None]:
    try:
        yield
    except OutputError as error:
        raise InputError(str(error)) from None

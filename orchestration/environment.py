"""Process-wide state that is changed for a while. The caller may be a notebook that lives on."""

import contextlib
import logging
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def variables(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextlib.contextmanager
def silenced(*names: str) -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


class Interrupted(Exception):
    """Not a KeyboardInterrupt, because Tune stops its trials only for an Exception."""


class Interruptions:
    """Holds back Ctrl-C and SIGTERM until `check`, where stopping is safe. A second one acts."""

    _SIGNALS = (signal.SIGINT, signal.SIGTERM)

    def __init__(self) -> None:
        self._is_pending = False

    @contextlib.contextmanager
    def held_back(self) -> Iterator[None]:
        """May be entered again, to win back the signals from a library that took them."""
        is_main = threading.current_thread() is threading.main_thread()
        before = {kind: signal.signal(kind, self._note) for kind in self._SIGNALS if is_main}
        try:
            yield
            self.check()
        except Interrupted:
            raise KeyboardInterrupt from None
        finally:
            for kind, handler in before.items():
                signal.signal(kind, handler)

    def check(self) -> None:
        if self._is_pending:
            raise Interrupted

    def _note(self, kind: int, frame: FrameType | None) -> None:
        if self._is_pending:
            raise KeyboardInterrupt
        self._is_pending = True

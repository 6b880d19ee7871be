"""Does a driver's writes, at once or in threads. Those of one trial keep their order."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

THREADS = 32


class Writes:
    """Does each at once. A local disk takes less time than a thread would save."""

    def submit(self, trial: int, write: Callable[[], None], *, is_interim: bool = False) -> None:
        """An interim write is dropped if the trial's next interim one comes before its turn."""
        write()

    def flush(self) -> None:
        """Return when all that was submitted so far is written."""


class BackgroundWrites(Writes):
    """After a write has failed, none is begun, and the next call raises its error."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS, "writes")
        self._pending: dict[int, list[Future[None]]] = {}
        self._interim: dict[int, Future[None]] = {}
        self._failure: Exception | None = None

    def submit(self, trial: int, write: Callable[[], None], *, is_interim: bool = False) -> None:
        self._raise_failure()
        if (outdated := self._interim.pop(trial, None)) and is_interim:
            outdated.cancel()
        earlier = [future for future in self._pending.get(trial, ()) if not future.done()]
        future = self._pool.submit(self._after, earlier, write)
        self._pending[trial] = [*earlier, future]
        if is_interim:
            self._interim[trial] = future

    def flush(self) -> None:
        wait([future for futures in self._pending.copy().values() for future in futures])
        self._raise_failure()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """The trial log is sent to the worker that makes the answer, which gets its own threads."""
        return BackgroundWrites, ()

    def _after(self, earlier: list[Future[None]], write: Callable[[], None]) -> None:
        wait(earlier)  # The pool takes them in order, so these are all under way.
        try:
            if self._failure is None:
                write()
        except Exception as error:
            self._failure = self._failure or error

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

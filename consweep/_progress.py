"""Shows a running sweep on standard error: live in a terminal, and as lines anywhere else."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table

from consweep._text import console, plain, topics
from orchestration.progress import ProgressCallback, SearchProgress
from results.tables.parquet import Row
from results.tables.ranking import ranked
from results.tables.words import duration, score, setting
from training.data.description import Description

LINE_SECONDS = 15.0
MAX_RUNNING_SHOWN = 8
BAR_WIDTH = 30


@contextlib.contextmanager
def progress_display(is_shown: bool, *, is_live: bool = True) -> Iterator[ProgressCallback]:
    """A live view would draw over a debugger's prompt."""
    screen = console(stderr=True)
    if not is_shown:
        yield ProgressCallback()
    elif screen.is_interactive and is_live:
        with Live(console=screen, transient=True, redirect_stdout=False) as live:
            yield _LiveView(screen, live)
    else:
        yield _LineView(screen)


class _View(ProgressCallback):
    def __init__(self, screen: Console) -> None:
        self._screen = screen

    def read(self, description: Description) -> None:
        self._screen.print(plain(f"Data: {description.headline}", "bold"))
        labels = [fact for fact in description.facts if fact[0] in ("Ids", "Labels", "Hints")]
        self._screen.print(topics([*labels, *description.treatments]))

    def note(self, text: str) -> None:
        self._screen.print(plain(text), soft_wrap=True)


class _LineView(_View):
    def __init__(self, screen: Console) -> None:
        super().__init__(screen)
        self._task = ""
        self._printed = 0.0
        self._shortage: str | None = None
        self._lost_workers = 0
        self._trials_shown: int | None = None

    def working(self, task: str, done: int = 0, total: int | None = None) -> None:
        if task != self._task or self._is_quiet_for_long():
            self._task = task
            self._line(f"{task}: {done:,} of {total:,}" if done else task)

    def searching(self, progress: SearchProgress) -> None:
        finished = progress.finished
        new = [] if self._trials_shown is None else finished[self._trials_shown :]
        self._trials_shown = len(finished)
        standing = _standing(progress) if new else ""
        for row in new:
            outcome = row["error"] or f"objective {score(row['objective'])}"
            self._line(f"Trial {row['trial']} {row['state']}: {outcome}. {standing}")
        if progress.lost_workers > self._lost_workers:
            self._line(f"Lost workers: {_losses(progress)}")
        if progress.shortage and progress.shortage != self._shortage:
            self._line(progress.shortage)
        self._shortage, self._lost_workers = progress.shortage, progress.lost_workers
        if self._is_quiet_for_long():
            self._line(f"{_activity(progress)}. {_standing(progress)}")

    def _is_quiet_for_long(self) -> bool:
        return time.monotonic() - self._printed >= LINE_SECONDS

    def _line(self, text: str) -> None:
        self._printed = time.monotonic()
        self.note(text)


class _LiveView(_View):
    def __init__(self, screen: Console, live: Live) -> None:
        super().__init__(screen)
        self._live = live
        self._spinner = Spinner("dots")

    def working(self, task: str, done: int = 0, total: int | None = None) -> None:
        self._spinner.update(text=plain(f"{task}: {done:,} of {total:,}" if total else task))
        self._live.update(self._spinner)

    def searching(self, progress: SearchProgress) -> None:
        states = Counter(row["state"] for row in progress.finished)
        done = len(progress.finished) + sum(trial.progress for trial in progress.running)
        counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        bars = Table.grid(padding=(0, 2))
        bars.add_row(
            plain(f"{len(progress.finished)} of {progress.total} trials", "bold"),
            ProgressBar(progress.total, done, width=BAR_WIDTH),
            plain(_time_left(progress)),
        )
        for trial in progress.running[:MAX_RUNNING_SHOWN]:
            state = score(trial.objective) if trial.progress else "starting"
            bar = ProgressBar(1, trial.progress, width=BAR_WIDTH)
            bars.add_row(plain(f"  trial {trial.trial}"), bar, plain(state))
        facts = [("Finished", counts)] if counts else []
        if best := _best(progress):
            drawn = {k.removeprefix("param_"): v for k, v in best.items() if k.startswith("param_")}
            settings = ", ".join(f"{k}={setting(v)}" for k, v in drawn.items() if v is not None)
            facts += [("Best", _name(best)), ("", settings)]
        if progress.lost_workers:
            facts.append(("Lost workers", _losses(progress)))
        if progress.shortage:
            facts.append(("Cluster", progress.shortage))
        if failed := [row for row in progress.finished if row["error"]]:
            facts.append(("Last failure", failed[-1]["error"]))
        parts: list[RenderableType] = [bars, topics(facts)]
        self._live.update(Group(*parts))


def _losses(progress: SearchProgress) -> str:
    return f"{progress.lost_workers} so far. Their trials go on from a checkpoint."


def _activity(progress: SearchProgress) -> str:
    if progress.shortage and not any(trial.progress for trial in progress.running):
        return progress.shortage
    return f"Running {', '.join(f'trial {t.trial} at {t.progress:.0%}' for t in progress.running)}"


def _best(progress: SearchProgress) -> Row | None:
    """Objectives compare only within a condition, so this is the best of the latest one."""
    rows = progress.finished
    alike = [row for row in rows if row["condition"] == rows[-1]["condition"]]
    return next(iter(ranked(alike)), None)


def _name(row: Row) -> str:
    has_grid = any(column.startswith("grid_") for column in row)
    where = f" of condition {row['condition']}" if has_grid else ""
    return f"trial {row['trial']}{where}, objective {score(row['objective'])}"


def _time_left(progress: SearchProgress) -> str:
    left = progress.seconds_left
    return "" if left is None else f"about {duration(left)} left"


def _standing(progress: SearchProgress) -> str:
    best = _best(progress)
    parts = (
        f"{len(progress.finished)} of {progress.total} done",
        f"best is {_name(best)}" if best else "",
        _time_left(progress) if len(progress.finished) < progress.total else "",
    )
    return f"[{'; '.join(filter(None, parts))}]"

"""Runs the command at a usual size and at ten times that, and prints its time and its memory.

Usage: python benchmarks/scale.py preparing|vectors|sparse|images|trials|reports|revisions
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from large_vectors import write_vectors
from PIL import Image
from scipy.sparse import csr_array, save_npz
from sklearn.datasets import make_classification

from training.clustering.metrics import label_scores

from per_trial import trivial_sweep
from throughput import cifar10
from usage import CONSWEEP, Usage, followed

app = typer.Typer(add_completion=False)


def show(**figures: object) -> None:
    rounded = {name: round(v, 4) if isinstance(v, float) else v for name, v in figures.items()}
    print(json.dumps(rounded), flush=True)


def costs(usage: Usage) -> dict[str, float]:
    (prepared,) = usage.times_of("Starting Ray")
    return {
        "seconds": usage.seconds,
        "preparing_seconds": prepared,
        "searching_seconds": usage.times_of("Combining")[0] - prepared,
        "peak_gb": usage.peak_bytes / 1e9,
    }


def before_the_trials() -> dict[str, float]:
    """`auto` from the command until Ray starts, for a hundred thousand rows and a million."""
    seconds, reading = {}, {}
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            write_vectors(data := Path(folder, "x.npy"), rows)
            options = ("--data", data, "--clusters", 10, "--out", Path(folder, "out"))
            usage = followed(*CONSWEEP, "run", "auto", *options, until="Starting Ray")
        (seconds[rows],) = usage.times_of("Starting Ray")
        reading[rows] = seconds[rows] - usage.times_of("Reading the data")[0]
    return {
        "growth_before_the_trials": seconds[1_000_000] / seconds[100_000],
        "growth_without_start_up": reading[1_000_000] / reading[100_000],
        "seconds_before_100k_rows": seconds[100_000],
        "seconds_before_a_million_rows": seconds[1_000_000],
    }


@app.command()
def preparing() -> None:
    show(**before_the_trials())


@app.command()
def vectors(count: list[int] = (100_000, 1_000_000)) -> None:
    """`auto` as it is shipped. It is not given the labels."""
    for rows in count:
        with tempfile.TemporaryDirectory() as folder:
            data, out = Path(folder, "x.npy"), Path(folder, "out")
            labels = write_vectors(data, rows)
            options = ("--data", data, "--clusters", 10, "--out", out)
            usage = followed(*CONSWEEP, "run", "auto", *options, memory=True)
            found = pd.read_parquet(out / "predictions")["cluster"].to_numpy()
            trials = pd.read_parquet(out / "trials")
        show(
            rows=rows,
            **costs(usage),
            trials=len(trials),
            cut_short=int(trials["out_of_time"].sum()),
            trial_seconds=trials.groupby("method")["seconds"].median().round(1).to_dict(),
            acc=label_scores(found, labels)["acc"],
        )


def write_counts(file: Path, count: int, words: int, per_row: int, topical: float) -> np.ndarray:
    """Words follow Zipf's law. The share `topical` is in an order that is its topic's own."""
    random = np.random.default_rng(0)
    labels, shares = random.integers(10, size=count), 1 / np.arange(100, words + 100)
    ranks = random.choice(words, (count, per_row), p=shares / shares.sum())
    orders = np.stack([random.permutation(words) for _ in range(10)])
    columns = np.where(random.random(ranks.shape) < topical, orders[labels[:, None], ranks], ranks)
    places = (np.repeat(np.arange(count), per_row), columns.ravel())
    save_npz(file, csr_array((np.ones(columns.size, np.float32), places), shape=(count, words)))
    return labels


@app.command()
def sparse(
    count: int = 100_000, words: int = 50_000, per_row: int = 50, topical: float = 0.25
) -> None:
    """Word counts through `auto` and `predict`."""
    with tempfile.TemporaryDirectory() as folder:
        data, out, answer = (Path(folder, name) for name in ("x.npz", "out", "answer.csv"))
        labels = write_counts(data, count, words, per_row, topical)
        options = ("--data", data, "--clusters", 10, "--out", out)
        run = followed(*CONSWEEP, "run", "auto", *options, memory=True)
        predict = followed(*CONSWEEP, "predict", out, data, "--out", answer, memory=True)
        show(
            **costs(run),
            acc=label_scores(pd.read_csv(answer)["cluster"].to_numpy(), labels)["acc"],
            predict_seconds=predict.seconds,
            predict_peak_gb=predict.peak_bytes / 1e9,
        )


def write_images(folder: Path, count: int) -> None:
    """JPEG files of the CIFAR-10 images, shifted a little further each time round."""
    images = cifar10().transpose(0, 2, 3, 1)
    for number in range(count):
        turn, row = divmod(number, len(images))
        file = folder / str(turn) / f"{row}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(images[row], divmod(turn, 5), axis=(0, 1))).save(file)


@app.command()
def images(count: list[int] = (20_000, 200_000), stream: bool = True) -> None:
    """One epoch of ConCURL from scratch, with a narrow network."""
    settings = ("encoder=small_cnn", "encoder_width=4", "epochs=1", "batch_size=512", "restarts=1")
    settings += ("transform=diagonal", "num_transforms=10", f"resources.stream={stream}")
    for files in count:
        with tempfile.TemporaryDirectory() as folder:
            data, out = Path(folder, "images"), Path(folder, "out")
            write_images(data, files)
            options = ("--data", data, "--clusters", 10, "--trials", 1, "--out", out)
            usage = followed(*CONSWEEP, "run", "concurl", *options, "--set", *settings, memory=True)
        show(images=files, **costs(usage))


@app.command()
def trials() -> None:
    """A sweep of trivial trials, which is extended from 200 to 2,000."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, out, seconds = Path(scratch), Path(scratch, "out"), 0.0
        for count in (200, 2000):
            usage = trivial_sweep(folder, count)
            seconds += usage.seconds
            # The first ten of the first hundred are left out: a second worker is still starting.
            hundred = (10, 100) if count == 200 else (len(usage.trial_ends) - 100, None)
            files = [file for file in out.rglob("*") if file.is_file() and file.suffix != ".html"]
            show(
                trials=count,
                seconds=seconds,
                cpu_seconds_a_trial=usage.cpu_per_trial(*hundred),
                megabytes=sum(file.stat().st_size for file in files) / 1e6,
                weights=len(list((out / "weights").iterdir())),
                query_seconds=followed(*CONSWEEP, "query", out, "FROM trials LIMIT 1").seconds,
                report_seconds=followed(*CONSWEEP, "report", out).seconds,
                resume_seconds=trivial_sweep(folder, count + 1).trial_ends[0],
            )


@app.command()
def reports(epochs: int = 100) -> None:
    """The driver's own CPU time for each report. Here every epoch ends in one."""
    with tempfile.TemporaryDirectory() as folder:
        settings = (f"epochs={epochs}", "eval_every=1", "pruning=false", "resources.concurrent=1")
        usage = trivial_sweep(Path(folder), 6, "--set", *settings)
    ends = usage.trial_ends
    seconds = usage.cpu_between(ends[0], ends[-1], own=True)
    show(driver_cpu_seconds_a_report=seconds / (epochs * (len(ends) - 1)))


@app.command()
def revisions(count: list[int] = (10_000, 200_000)) -> None:
    """A round of 80 hints, an edit and `ask`, each with its start-up, on 30 columns."""
    for rows in count:
        with tempfile.TemporaryDirectory() as folder:
            data, hints, out = (Path(folder, name) for name in ("x.npy", "hints.csv", "out"))
            x, labels = make_classification(
                rows,
                30,
                n_informative=12,
                n_classes=8,
                n_clusters_per_class=1,
                class_sep=1.6,
                random_state=0,
            )
            np.save(data, x.astype(np.float32))
            pd.DataFrame({"id": range(80), "label": labels[:80]}).to_csv(hints, index=False)
            options = ("--data", data, "--clusters", 8, "--trials", 5, "--address", "none")
            followed(*CONSWEEP, *(run := ("run", "auto", *options, "--out", out)))
            commands = {
                "hints": (*run, "--hints", hints),
                "edit": ("edit", out, "split", 0),
                "ask": ("ask", out, "--out", Path(folder, "asked.csv")),
            }
            for name, words in commands.items():
                usage = followed(*CONSWEEP, *words, memory=True)
                show(rows=rows, command=name, seconds=usage.seconds, peak_gb=usage.peak_bytes / 1e9)


if __name__ == "__main__":
    app()

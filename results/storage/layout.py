"""The names of the files in a sweep's folder. Nothing of another name is ever deleted."""

import re

MANIFEST = "manifest.json"
SWEEP_FILE = "sweep.yaml"
STATUS = "status.json"
REPORT = "report.html"
DIFFERENCES = "differences.tex"
HINTS = "hints.json"
PENDING = "answer.pending"
"""An archive of a new answer's files, until each of them is in its place."""
LEASE = "lease.json"
LOCK = ".lock"

RUNNING = "running"
CHECKPOINTS = "checkpoints"
WEIGHTS = "weights"
PLUGINS = "plugins"
STAGED = "staged"
STREAMED = "streamed"
TOP_NAMES = (
    *(MANIFEST, SWEEP_FILE, STATUS, REPORT, DIFFERENCES, HINTS, PENDING, LEASE, LOCK, RUNNING),
    *(CHECKPOINTS, WEIGHTS, PLUGINS, STAGED, STREAMED, "models", "tracked", "tensorboard"),
    *("basis", "leaves", "revisions"),
)
"""Besides the tables."""

_TRIAL_FILE = re.compile(
    r"running/trial-(\d+)\.json|checkpoints/trial-(\d+)\.pt|weights/trial-(\d+)\.safetensors"
    r"|(?:trials|epochs|assignments)/trial-(\d{6,})\.parquet"
)
_OTHER_FILE = re.compile(r"[a-z]+/all\.parquet|streamed/[0-9a-f]+/\d{5}\.raw")
_ANSWER_FILE = re.compile(
    r"(predictions|ensemble|summary|classes|clusters|tree|samples|contents|features)"
    r"/all\.parquet"
    r"|models/condition-\d+\.safetensors|leaves/condition-\d+\.npz"
)


def is_answer_file(name: str) -> bool:
    """Whether it is among those that change together when a run ends."""
    return name in (MANIFEST, REPORT, DIFFERENCES, HINTS) or bool(_ANSWER_FILE.fullmatch(name))


def trial_of(name: str) -> int | None:
    """The trial that a file belongs to, or None if it is no trial's."""
    found = _TRIAL_FILE.fullmatch(name)
    return int("".join(found.groups(""))) if found else None


def is_own_file(name: str) -> bool:
    """Whether a sweep writes a file of this name in one of its subfolders."""
    return bool(_TRIAL_FILE.fullmatch(name) or _OTHER_FILE.fullmatch(name))


def running_file(trial: int) -> str:
    return f"{RUNNING}/trial-{trial}.json"


def checkpoint_file(trial: int) -> str:
    return f"{CHECKPOINTS}/trial-{trial}.pt"


def weights_file(trial: int) -> str:
    return f"{WEIGHTS}/trial-{trial}.safetensors"


def tracker_file(tracker: str) -> str:
    return f"tracked/{tracker}.json"


def tensorboard_run(name: str) -> str:
    return f"tensorboard/{name}"


def model_file(condition: int) -> str:
    return f"models/condition-{condition}.safetensors"


def basis_file(condition: int) -> str:
    return f"basis/condition-{condition}.npz"


def leaves_file(condition: int) -> str:
    return f"leaves/condition-{condition}.npz"


def revision_file(condition: int, revision: int) -> str:
    return f"revisions/condition-{condition}-{revision}.zip"

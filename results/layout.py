"""The names of the files in a sweep's folder, other than its tables."""

MANIFEST = "manifest.json"
SWEEP_FILE = "sweep.yaml"
STATUS = "status.json"
REPORT = "report.html"
LEASE = "lease.json"
LOCK = ".lock"

RUNNING = "running"
CHECKPOINTS = "checkpoints"
WEIGHTS = "weights"
PLUGINS = "plugins"
STAGED = "staged"
STREAMED = "streamed"


def running_file(trial: int) -> str:
    return f"{RUNNING}/trial-{trial}.json"


def checkpoint_file(trial: int) -> str:
    return f"{CHECKPOINTS}/trial-{trial}.pt"


def weights_file(trial: int) -> str:
    return f"{WEIGHTS}/trial-{trial}.safetensors"


def model_file(condition: int) -> str:
    return f"models/condition-{condition}.safetensors"

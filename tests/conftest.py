import contextlib
import os
import tempfile
from pathlib import Path

import pytest

# Set before any import, and inherited by every process that a test starts.
_cache = tempfile.TemporaryDirectory(prefix="consweep-tests-")
_users_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
os.environ.setdefault("HF_HOME", str(_users_cache / "huggingface"))
os.environ.update(HF_HUB_OFFLINE="1", XDG_CACHE_HOME=_cache.name)
os.environ.pop("RAY_ADDRESS", None)
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", WANDB_MODE="offline")
os.environ.update(WANDB_ERROR_REPORTING="false", WANDB_CONFIG_DIR=_cache.name)
# Tests run side by side. Threads that spin as they wait would starve the others' Ray workers.
os.environ.update(OMP_WAIT_POLICY="PASSIVE", RAY_worker_niceness="0")

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _one_thread_beside_other_workers():
    """The tests' tensors are tiny, so a second thread would only wait for a core."""
    from orchestration.threads import using_threads

    with using_threads(1) if "PYTEST_XDIST_WORKER" in os.environ else contextlib.nullcontext():
        yield


def pytest_unconfigure():
    _cache.cleanup()

import os
import sys
from pathlib import Path

import pytest

from buckets import CREDENTIALS, Storage

if "CONSWEEP_TESTS_SCRATCH" not in os.environ:
    collect_ignore_glob = ["test_*.py"]  # They are safe only under `make test-cluster`.


@pytest.fixture(scope="module")
def storage():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        with Storage() as server:
            for name, value in {**CREDENTIALS, "AWS_ENDPOINT_URL": server.url()}.items():
                patch.setenv(name, value)
            server.client().create_bucket(Bucket="sweeps")
            yield server

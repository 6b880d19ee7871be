"""A real full disk: a small file system, which these tests' own namespace lets them mount."""

import re
import subprocess
from pathlib import Path

import pytest

from buckets import check_is_whole, write_sweep
from support import command


@pytest.fixture
def resize():
    disk = Path("disk").absolute()
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", disk], check=True)
    yield lambda size: subprocess.run(["mount", "-o", f"remount,size={size}k", disk], check=True)
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_wherever_the_disk_fills_the_file_is_named_and_the_same_command_resumes(resize):
    write_sweep(settings={"checkpoint_seconds": 0}, budget={"trials": 2})
    named, kilobytes = set(), 4
    while True:
        resize(kilobytes)
        outcome = command("run", "sweep.yaml", "--out", "disk/out", "--address", "none")
        if outcome.status == 0:
            break
        found = re.search(r"The disk is full: there is no room for \S*disk/out/(\w+)", outcome.err)
        assert found, outcome.err
        named.add(found[1])
        kilobytes += max(8, kilobytes // 2)
    assert {"checkpoints", "report"} < named
    check_is_whole("disk/out", trials=2, epochs=8)

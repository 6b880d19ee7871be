"""Machines that are reached by SSH: namespaces on a bridge that leads nowhere else."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import psutil

from buckets import CREDENTIALS
from processes import wait_for
from support import ROOT

SUBNET = "198.51.100"
GATEWAY, HEAD, WORKER = (f"{SUBNET}.{number}" for number in (1, 10, 11))
PACKAGES = os.environ.get("CONSWEEP_TESTS_PACKAGES")
"""A folder that `make test-node-setup` has filled. With it, hosts start with nothing installed."""

# Like Ubuntu's, each host's name stands for loopback. Its one user is `ubuntu`.
_BOOT = """
set -e
hostname "$1" && mount -t tmpfs none /run && mkdir /run/sshd && mount -t tmpfs none "$3"
printf '127.0.0.1 localhost\\n127.0.1.1 %s\\n' "$1" > /run/hosts
sed "s|^root:.*|ubuntu:*:0:0::$2:/bin/bash|" /etc/passwd > /run/passwd
: > /run/resolv.conf
for file in hosts passwd resolv.conf; do mount --bind "/run/$file" "/etc/$file"; done
/usr/sbin/sshd -D -f /dev/null -h "$4" -o AuthorizedKeysFile="$2/authorized" -o StrictModes=no &
wait
"""


def _run(*command):
    subprocess.run(list(map(str, command)), check=True)


class Hosts:
    def __init__(self, storage):
        self._storage = storage
        self.folder = Path(tempfile.mkdtemp(dir=Path.home(), prefix=""))
        self.key = self.folder / "key"
        self.own_disk = self.folder / "disk"
        """A path at which each host has something else."""
        self.processes = {}

    def __enter__(self):
        self.own_disk.mkdir()
        _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)
        _run("ip", "link", "add", "lan", "up", "type", "bridge")
        _run("ip", "address", "add", f"{GATEWAY}/24", "dev", "lan")
        return self

    def __exit__(self, *_):
        self.pull_the_plug()
        _run("ip", "link", "delete", "lan")

    def home(self, address):
        return self.folder / address.rpartition(".")[2]

    def boot(self, address, public_key=None, **variables):
        home = self.home(address)
        home.mkdir()
        (home / "authorized").write_text(public_key or self.key.with_suffix(".pub").read_text())
        variables = {
            **CREDENTIALS,
            **(_with_only_python(home) if PACKAGES else _with_the_tests_packages(home)),
            "AWS_ENDPOINT_URL": self._storage.url(GATEWAY),
            "TMPDIR": str(self.own_disk),  # Ray uses the same path on every node.
            "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(100 * 2**20),
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "OMP_WAIT_POLICY": "PASSIVE",  # The hosts claim more cores than they share.
            **{name: os.environ[name] for name in ("HF_HOME", "HF_HUB_OFFLINE")},
            **variables,
        }
        lines = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        (home / ".bashrc").write_text("".join(lines))
        self.processes[address] = process = subprocess.Popen(
            [
                *("unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--mount-proc"),
                *("--kill-child", "bash", "-c", _BOOT, "boot", f"host-{home.name}"),
                *(home, self.own_disk, self.key),
            ]
        )
        _plug_in(process.pid, address)

    def titles_on(self, address):
        titles = []
        for child in psutil.Process(self.processes[address].pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                titles.append(" ".join(child.cmdline()))
        return titles

    def pull_the_plug(self, *addresses):
        for address in addresses or list(self.processes):
            self.processes[address].kill()
            self.processes[address].wait()


def _with_only_python(home):
    """The hosts reach no index, so a copy of what it would have sent stands in for it."""
    return {
        "PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": PACKAGES,
        "UV_OFFLINE": "1",
        "UV_CACHE_DIR": f"{PACKAGES}/cache",
    }


def _with_the_tests_packages(home):
    """Like an image that was built beforehand. The set-up still installs consweep itself."""
    environment, tools = home / "consweep-env", home / "consweep-uv/bin"
    venv.create(environment, symlinks=True)
    packages = next(environment.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    script = Path(sys.executable).with_name("ray").read_text().partition("\n")[2]
    (environment / "bin/ray").write_text(f"#!{environment}/bin/python\n{script}")
    (environment / "bin/ray").chmod(0o755)
    shutil.copy(ROOT / "examples/cluster/node/requirements.txt", environment)
    tools.mkdir(parents=True)
    (tools / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    return {"PATH": "/usr/bin:/bin", "UV_OFFLINE": "1"}


def _plug_in(pid, address):
    own, inside = Path("/proc/self/ns/net").readlink(), ("nsenter", f"--target={pid}", "--net")
    wait_for(lambda: Path(f"/proc/{pid}/ns/net").readlink() != own, "the host's network")
    cable = f"to{pid}"
    _run("ip", "link", "add", cable, "type", "veth", "peer", "name", "eth0", "netns", pid)
    _run("ip", "link", "set", cable, "master", "lan", "up")
    _run(*inside, "ip", "link", "set", "lo", "up")
    _run(*inside, "ip", "link", "set", "eth0", "up")
    _run(*inside, "ip", "address", "add", f"{address}/24", "dev", "eth0")
    _run(*inside, "ip", "route", "add", "default", "via", GATEWAY)
    wait_for(lambda: _answers(address), "the host's SSH server")


def _answers(address):
    with contextlib.suppress(OSError), socket.create_connection((address, 22), 1):
        return True
    return False


def with_marked_lines(file, changes):
    """Copy a shipped cluster file here, changing only what it tells its user to."""
    lines = (ROOT / file).read_text().splitlines(keepends=True)
    for old, new in changes.items():
        marked = [n for n, line in enumerate(lines) if old in line and "# EDIT" in line]
        lines[marked[0]] = lines[marked[0]].replace(old, new)
    copy = Path("cluster.yaml").absolute()
    copy.write_text("".join(lines))
    return copy


def ray(verb, file):
    done = subprocess.run(
        ["ray", verb, "--yes", file],
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr

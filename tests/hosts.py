"""Machines that are reached by SSH: namespaces on a bridge that leads nowhere else."""

import contextlib
import shlex
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from buckets import CREDENTIALS
from processes import wait_for

GATEWAY, HEAD, WORKER = (f"198.51.100.{number}" for number in (1, 10, 11))

# Like Ubuntu's, each host's name stands for loopback.
_BOOT = """
set -e
hostname "$1" && mount -t tmpfs none /run && mkdir /run/sshd && mount -t tmpfs none "$3"
printf '127.0.0.1 localhost\\n127.0.1.1 %s\\n' "$1" > /run/hosts
sed "s|^root:.*|root:*:0:0::$2:/bin/bash|" /etc/passwd > /run/passwd
: > /run/resolv.conf
for file in hosts passwd resolv.conf; do mount --bind "/run/$file" "/etc/$file"; done
/usr/sbin/sshd -D -f /dev/null -h "$4" -o AuthorizedKeysFile="$4.pub" -o StrictModes=no &
wait
"""


def _run(*command):
    subprocess.run(list(map(str, command)), check=True)


@dataclass
class Hosts:
    folder: Path
    processes: dict

    @property
    def key(self):
        return self.folder / "key"

    @property
    def own_disk(self):
        """A path at which each host has something else."""
        return self.folder / "disk"

    def titles_on(self, address):
        titles = []
        for child in psutil.Process(self.processes[address].pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                titles.append(" ".join(child.cmdline()))
        return titles

    def pull_the_plug(self):
        for process in self.processes.values():
            process.kill()
            process.wait()


@contextlib.contextmanager
def two_hosts(storage):
    hosts = Hosts(Path(tempfile.mkdtemp(dir=Path.home(), prefix="")), {})
    hosts.own_disk.mkdir()
    _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", hosts.key)
    _run("ip", "link", "add", "lan", "up", "type", "bridge")
    try:
        _run("ip", "address", "add", f"{GATEWAY}/24", "dev", "lan")
        for name, address in {"h": HEAD, "w": WORKER}.items():
            home = _home(hosts.folder / name, hosts.own_disk, storage)
            hosts.processes[address] = process = subprocess.Popen(
                [
                    *("unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--mount-proc"),
                    *("--kill-child", "bash", "-c", _BOOT, "boot", f"host-{name}"),
                    *(home, hosts.own_disk, hosts.key),
                ]
            )
            _plug_in(process.pid, address)
        yield hosts
    finally:
        hosts.pull_the_plug()
        _run("ip", "link", "delete", "lan")


def _home(folder, own_disk, storage):
    folder.mkdir()
    variables = {
        **CREDENTIALS,
        "AWS_ENDPOINT_URL": storage.url(GATEWAY),
        "PATH": f"{folder}/site/bin:{Path(sys.executable).parent}:/usr/bin:/bin",
        "PYTHONPATH": f"{folder}/site",
        "TMPDIR": str(own_disk),  # Ray uses the same path on every node.
        "RAY_OVERRIDE_RESOURCES": '{"CPU": 1}',
        "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(100 * 2**20),
    }
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    (folder / ".bashrc").write_text("".join(lines))
    return folder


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

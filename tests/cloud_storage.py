"""A Cloud Storage server on loopback."""

import contextlib
import signal
import socket
import subprocess
import sys
from http import HTTPStatus

import requests
from gcp_storage_emulator import server
from gcp_storage_emulator.exceptions import NotFound
from gcp_storage_emulator.handlers import objects

BUCKET = "sweeps"


class CloudStorage:
    def __init__(self, port):
        self._host = f"127.0.0.1:{port}"

    def uri(self, prefix):
        return f"gs://anonymous@{BUCKET}/{prefix}?endpoint_override={self._host}&scheme=http"

    def put(self, key, content):
        """As other tools do, with no marker object for its folders."""
        url = f"http://{self._host}/upload/storage/v1/b/{BUCKET}/o"
        query, headers = {"uploadType": "media", "name": key}, {"Content-Type": "text/plain"}
        requests.post(url, content, params=query, headers=headers).raise_for_status()

    def keys(self, prefix):
        url = f"http://{self._host}/storage/v1/b/{BUCKET}/o"
        items = requests.get(url, params={"prefix": prefix}).json().get("items", [])
        return sorted(item["name"] for item in items if not item["name"].endswith("/"))


def _with_precondition(upload):
    """The emulator ignores ifGenerationMatch, so this applies it as Google documents it."""

    def checked(request, response, storage):
        try:
            current = storage.get_file_obj(BUCKET, request.query["name"][0])["generation"]
        except NotFound:
            current = 0
        if request.query.get("ifGenerationMatch", [str(current)]) == [str(current)]:
            return upload(request, response, storage)
        response.status = HTTPStatus.PRECONDITION_FAILED
        return None

    return checked


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def cloud_storage():
    """In a process of its own, because pyarrow holds the GIL during some requests."""
    port = free_port()
    with subprocess.Popen([sys.executable, __file__, str(port)], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            yield CloudStorage(port)
        finally:
            process.kill()


if __name__ == "__main__":
    objects._media_upload = _with_precondition(objects._media_upload)
    server.create_server("127.0.0.1", int(sys.argv[1]), True, BUCKET).start()
    print("ready", flush=True)
    signal.pause()

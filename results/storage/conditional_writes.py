"""Compare-and-swap on one small file, by the conditional writes of S3 and Cloud Storage."""

import contextlib
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from results.storage.store import Store

TIMEOUT_SECONDS = 30


class VersionedFile:
    """This base class has no versions. It serves folders, where a file lock excludes others."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name
        self._bucket, _, self._key = store.path(name).partition("/")
        self._options = dict(parse_qsl(urlsplit(store.location).query))
        self._is_anonymous = "://anonymous@" in store.location

    def read(self) -> tuple[bytes, str | None]:
        """Return the content and its version, or b"" and None if there is no such file."""
        try:
            return self._store.read(self._name), ""
        except FileNotFoundError:
            return b"", None

    def replace(self, content: bytes, version: str | None) -> bool:
        """Write, unless the file has changed since `read` gave `version`. Say if it was written."""
        self._store.write(self._name, content)
        return True

    @property
    def _endpoint(self) -> str | None:
        """Another server than the provider's, named in the URI as pyarrow takes it."""
        host, scheme = self._options.get("endpoint_override"), self._options.get("scheme", "https")
        return f"{scheme}://{host}" if host and "://" not in host else host


def versioned_file(store: Store, name: str) -> VersionedFile:
    kinds = {"s3": _S3File, "gcs": _CloudStorageFile}
    return kinds.get(store.filesystem.type_name, VersionedFile)(store, name)


class _S3File(VersionedFile):
    def __init__(self, store: Store, name: str) -> None:
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config

        super().__init__(store, name)
        with _as_os_error():
            session = boto3.Session()
            config = Config(
                read_timeout=TIMEOUT_SECONDS,
                signature_version=None if session.get_credentials() else UNSIGNED,
                # Many S3-compatible servers refuse the checksums that boto3 adds by default.
                request_checksum_calculation="when_required",
            )
            self._client = session.client(
                "s3", store.filesystem.region or None, endpoint_url=self._endpoint, config=config
            )

    def read(self) -> tuple[bytes, str | None]:
        with _as_os_error():
            try:
                found = self._client.get_object(Bucket=self._bucket, Key=self._key)
            except self._client.exceptions.NoSuchKey:
                return b"", None
            return found["Body"].read(), found["ETag"]

    def replace(self, content: bytes, version: str | None) -> bool:
        condition = {"IfNoneMatch": "*"} if version is None else {"IfMatch": version}
        with _as_os_error():
            try:
                self._client.put_object(
                    Bucket=self._bucket, Key=self._key, Body=content, **condition
                )
            except self._client.exceptions.ClientError as error:
                code = error.response["Error"]["Code"]
                if code == "NotImplemented":  # An S3-compatible server without conditional writes.
                    return super().replace(content, version)
                if code in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                    return False
                raise
        return True


class _CloudStorageFile(VersionedFile):
    def __init__(self, store: Store, name: str) -> None:
        import google.auth
        from google.auth.credentials import AnonymousCredentials
        from google.auth.transport.requests import AuthorizedSession

        super().__init__(store, name)
        self._server = self._endpoint or "https://storage.googleapis.com"
        with _as_os_error():
            credentials: Any = AnonymousCredentials()
            if not self._is_anonymous:
                scope = "https://www.googleapis.com/auth/devstorage.read_write"
                credentials, _ = google.auth.default(scopes=[scope])
            self._session = AuthorizedSession(credentials)

    def read(self) -> tuple[bytes, str | None]:
        # The version comes first, so the content is never older than it.
        described = self._request("GET", f"storage/v1/b/{self._bucket}/o/{quote(self._key, '')}")
        if described.status_code == HTTPStatus.NOT_FOUND:
            return b"", None
        described.raise_for_status()
        return super().read()[0], described.json()["generation"]

    def replace(self, content: bytes, version: str | None) -> bool:
        query = {"uploadType": "media", "name": self._key, "ifGenerationMatch": version or 0}
        path = f"upload/storage/v1/b/{self._bucket}/o"
        headers = {"Content-Type": "application/octet-stream"}
        answer = self._request("POST", path, params=query, headers=headers, data=content)
        if answer.status_code == HTTPStatus.PRECONDITION_FAILED:
            return False
        answer.raise_for_status()
        return True

    def _request(self, method: str, path: str, **more: Any) -> Any:
        with _as_os_error():
            url = f"{self._server}/{path}"
            return self._session.request(method, url, timeout=TIMEOUT_SECONDS, **more)


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    """Callers handle a storage failure as an OSError, which is what pyarrow raises."""
    from botocore.exceptions import BotoCoreError, ClientError
    from google.auth.exceptions import GoogleAuthError

    try:
        yield
    except (BotoCoreError, ClientError, GoogleAuthError) as error:
        raise OSError(str(error)) from error

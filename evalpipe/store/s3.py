"""Objects on S3-compatible storage, each named `bucket/key`. A failure is an OSError, and never an empty listing.

botocore finds the endpoint and the credentials, as the AWS CLI would.
"""

import base64
import errno
import hashlib
import io
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import botocore.session
from botocore.config import Config
from botocore.configprovider import ConfiguredEndpointProvider
from botocore.exceptions import BotoCoreError, ClientError, SSLError
from botocore.parsers import ResponseParserError

from evalpipe.errors import EvalpipeError

CONNECTIONS = 16
_CONNECT_S, _SILENT_S, _ATTEMPTS = 5, 30, 4
_ADDRESS = re.compile(r"s3://([\w.-]+(?:/[^/]+)*)/?")
_UNTRUSTED = re.compile(r"certificate verify failed: (.+?) \(_ssl")


@dataclass(frozen=True, slots=True)
class Stamp:
    """The size and time of an object, which tell it from an earlier object of the same name."""

    size: int
    modified_s: int


def name_in(url: str) -> str:
    """
    >>> name_in("s3://evals/drafts/")
    'evals/drafts'
    """
    match = _ADDRESS.fullmatch(url)
    if not match or {".", ".."} & set(match[1].split("/")):
        raise EvalpipeError(f"{url} is neither a path nor of the form s3://bucket/prefix. Write it as one of them.")
    return match[1]


def service() -> "Service":
    """Return the storage that the AWS_ variables name now."""
    return _service(os.getpid(), frozenset(pair for pair in os.environ.items() if pair[0].startswith("AWS_")))


@cache
def _service(process: int, variables: frozenset[tuple[str, str]]) -> "Service":
    try:
        return Service()
    except (BotoCoreError, ClientError) as error:
        raise EvalpipeError(f"The AWS settings cannot be used: {error}. Check AWS_PROFILE and its files.") from None


class Service:
    def __init__(self) -> None:
        session = botocore.session.Session()
        profile = session.get_scoped_config()
        self.endpoint: str | None = ConfiguredEndpointProvider(session.full_config, profile, "s3").provide()
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
        if not (region or self.endpoint):
            raise EvalpipeError(
                "An s3:// address needs a region or an endpoint. Set AWS_REGION, or AWS_ENDPOINT_URL if the storage "
                "is not Amazon's, or AWS_PROFILE to a profile that has one."
            )
        if self.endpoint and not re.match(r"https?://[^/]", self.endpoint):
            raise EvalpipeError(f"The S3 endpoint {self.endpoint} is not a URL. Begin it with https:// or http://.")
        if session.get_credentials() is None:
            raise EvalpipeError(
                "An s3:// address needs credentials, and there are none. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            )
        config = Config(
            connect_timeout=_CONNECT_S,
            read_timeout=_SILENT_S,
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
            max_pool_connections=CONNECTIONS,
            # Many servers other than Amazon's cannot read a checksum that follows the body.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        self._client = session.create_client("s3", region or "us-east-1", endpoint_url=self.endpoint, config=config)

    def listing(self, folder: str, *, deep: bool = True) -> dict[str, Stamp]:
        """Return the objects below a prefix, by name."""
        bucket, prefix = _location(f"{folder}/").values()
        paginator = self._client.get_paginator("list_objects_v2")
        with self._explained(folder):
            pages = list(paginator.paginate(Bucket=bucket, Prefix=prefix, **({} if deep else {"Delimiter": "/"})))
        return {
            f"{bucket}/{entry['Key']}": Stamp(entry["Size"], int(entry["LastModified"].timestamp()))
            for page in pages
            for entry in page.get("Contents", [])
            if not entry["Key"].endswith("/")
        }

    def stamp(self, name: str) -> Stamp | None:
        """Return None if there is no such object."""
        with suppress(FileNotFoundError), self._explained(name):
            return _stamp_of(self._client.head_object(**_location(name)))
        return None

    def download(self, name: str, target: IO[bytes], **options: Any) -> Stamp:
        """Write the object to `target`. Raises FileNotFoundError if there is no such object."""
        attempt = 1
        with self._explained(name):
            while True:
                reply = self._client.get_object(**_location(name), **options)
                try:
                    shutil.copyfileobj(reply["Body"], target)
                    return _stamp_of(reply)
                except BotoCoreError:
                    # botocore repeats a request that fails, but not one whose body breaks off.
                    if (attempt := attempt + 1) > _ATTEMPTS:
                        raise
                    target.seek(0)
                    target.truncate()

    def read(self, name: str, start: int, end: int) -> bytes:
        """Return the object's bytes from `start` up to `end`, which must be greater."""
        self.download(name, content := io.BytesIO(), Range=f"bytes={start}-{end - 1}")
        return content.getvalue()

    def put(self, name: str, content: bytes | Path, **options: Any) -> None:
        with self._explained(name), content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as body:
            # A bucket with Object Lock refuses a put without a checksum, and every server can read this one.
            md5 = hashlib.file_digest(body, lambda: hashlib.md5(usedforsecurity=False)).digest()
            body.seek(0)
            self._client.put_object(**_location(name), Body=body, ContentMD5=base64.b64encode(md5).decode(), **options)

    def put_new(self, name: str, content: bytes | Path) -> bool:
        """Put the object unless another writer has the name, and return whether it was put."""
        writer = uuid.uuid4().hex
        for attempt in range(_ATTEMPTS):
            try:
                self.put(name, content, IfNoneMatch="*", Metadata={"writer": writer})
                return True
            except OSError as error:
                reply = error.__cause__.response["ResponseMetadata"] if isinstance(error.__cause__, ClientError) else {}
                if reply.get("HTTPStatusCode") == HTTPStatus.PRECONDITION_FAILED:
                    # If the answer to an earlier attempt was lost, the object that is in the way is this one.
                    return bool(attempt or reply["RetryAttempts"]) and self._writer_of(name) == writer
                if reply.get("HTTPStatusCode") != HTTPStatus.CONFLICT:
                    raise
            # Another put of this name is under way, and may yet fail.
            time.sleep(0.2 * 2**attempt)
        raise OSError(errno.EBUSY, "another writer is still putting it", f"s3://{name}")

    def delete(self, name: str, **options: Any) -> None:
        with self._explained(name):
            self._client.delete_object(**_location(name), **options)

    def delete_versions(self, folder: str, *, current_too: bool = False) -> None:
        """Delete for good what a bucket with versioning has kept of the objects that were replaced or deleted."""
        bucket, prefix = _location(f"{folder}/").values()
        with self._explained(folder):
            try:
                pages = list(self._client.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=prefix))
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == HTTPStatus.NOT_IMPLEMENTED:
                    return
                raise
        for page in pages:
            for version in page.get("Versions", []):
                if current_too or not version["IsLatest"]:
                    self.delete(f"{bucket}/{version['Key']}", VersionId=version["VersionId"])

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        """Turn botocore's errors into those of a file system."""
        storage, url = f"the storage at {self.endpoint}" if self.endpoint else "S3", f"s3://{name}"
        try:
            yield
        except (BotoCoreError, ClientError, ResponseParserError) as error:
            if isinstance(error, ClientError):
                # The reply to a HEAD has no body, so its code is its status.
                code = error.response["Error"].get("Code")
                if (error.operation_name, code) in (("GetObject", "NoSuchKey"), ("HeadObject", "404")):
                    raise FileNotFoundError(errno.ENOENT, "there is no such object", url) from None
                if code in ("AccessDenied", "403"):
                    raise PermissionError(errno.EACCES, f"{storage} denies these credentials access", url) from error
            if isinstance(error, SSLError) and (cause := _UNTRUSTED.search(str(error))):
                advice = "If your own authority signed it, set AWS_CA_BUNDLE to a file of the certificates to trust"
                why = f"the certificate of {storage} is not trusted ({cause[1].rstrip('.')}). {advice}"
                raise OSError(errno.EIO, why, url) from error
            raise OSError(errno.EIO, f"{storage} failed ({str(error).rstrip('. ')})", url) from error

    def _writer_of(self, name: str) -> str | None:
        with self._explained(name):
            metadata = self._client.head_object(**_location(name))["Metadata"]
        return next((str(value) for key, value in metadata.items() if key.lower() == "writer"), None)


def _stamp_of(reply: dict[str, Any]) -> Stamp:
    return Stamp(reply["ContentLength"], int(reply["LastModified"].timestamp()))


def _location(name: str) -> dict[str, str]:
    bucket, _, key = name.partition("/")
    return {"Bucket": bucket, "Key": key}

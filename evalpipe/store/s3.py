"""Objects on S3-compatible storage, each named `bucket/key`. A failure is an OSError, and never an empty listing.

pyarrow lists and reads. botocore finds the settings for both, as the AWS CLI would, and writes: pyarrow has no
conditional put and knows nothing of versions. No bucket's region is ever looked up.
"""

import errno
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

import botocore.session
import pyarrow
from botocore.config import Config
from botocore.configprovider import ConfiguredEndpointProvider
from botocore.exceptions import BotoCoreError, ClientError
from pyarrow import fs

from evalpipe.errors import EvalpipeError

_CONNECT_S, _SILENT_S, _ATTEMPTS = 5, 30, 4
_NAME = re.compile(r"s3://([\w.-]+(?:/[^/]+)*)/?")
_NOISE = re.compile(r".*AWS Error |curlCode: \d+, |; Details: .*| \(Request ID: .*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Stamp:
    """What tells an object from the one that had its name before."""

    size: int
    modified_s: int


def name_in(url: str) -> str:
    """
    >>> name_in("s3://evals/drafts/")
    'evals/drafts'
    """
    found = _NAME.fullmatch(url)
    if not found or {".", ".."} & set(found[1].split("/")):
        raise EvalpipeError(f"{url} is neither a path nor of the form s3://bucket/prefix. Write it as one of them.")
    return found[1]


def service() -> "Service":
    """The one that the environment names now."""
    return _service(os.getpid(), frozenset(one for one in os.environ.items() if one[0].startswith("AWS_")))


@cache
def _service(process: int, variables: frozenset[tuple[str, str]]) -> "Service":
    try:
        return Service()
    except (BotoCoreError, ClientError) as error:
        raise EvalpipeError(f"The AWS settings cannot be used: {error}. Check AWS_PROFILE and its files.") from None


class Service:
    def __init__(self) -> None:
        self._session = botocore.session.Session()
        self._profile = self._session.get_scoped_config()
        self.endpoint: str | None = ConfiguredEndpointProvider(self._session.full_config, self._profile, "s3").provide()
        region = os.environ.get("AWS_REGION") or self._session.get_config_variable("region")
        if not (region or self.endpoint):
            raise EvalpipeError(
                "An s3:// address needs a region or an endpoint. Set AWS_REGION, or AWS_ENDPOINT_URL if the storage "
                "is not Amazon's, or AWS_PROFILE to a profile that has one."
            )
        if self.endpoint and not re.match(r"https?://[^/]", self.endpoint):
            raise EvalpipeError(f"The S3 endpoint {self.endpoint} is not a URL. Begin it with https:// or http://.")
        self._region = region or "us-east-1"
        self._credentials = self._session.get_credentials()
        if self._credentials is None:
            raise EvalpipeError(
                "An s3:// address needs credentials, and there are none. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            )
        self._filesystem_for = cache(self._new_filesystem)

    @property
    def filesystem(self) -> fs.S3FileSystem:
        """A new one whenever temporary credentials have been renewed."""
        keys = self._credentials.get_frozen_credentials()
        return self._filesystem_for(keys.access_key, keys.secret_key, keys.token)

    def listing(self, folder: str, *, deep: bool = True) -> dict[str, Stamp]:
        """By name, the objects below a prefix."""
        with self.explained(folder):
            try:
                # With allow_not_found, a bucket that is not there, or any 404 on the way to it, would list as empty.
                found = self.filesystem.get_file_info(fs.FileSelector(folder, recursive=deep))
            except FileNotFoundError:
                return {}
        return {one.path: Stamp(one.size, one.mtime_ns // 10**9) for one in found if one.is_file}

    def open(self, name: str) -> tuple[pyarrow.NativeFile, Stamp]:
        """It asks only for the stamp, and holds no connection. Raises FileNotFoundError if there is no such object."""
        with self.explained(name):
            file = self.filesystem.open_input_file(name)
        modified = datetime.fromisoformat(file.metadata()["Last-Modified"].decode())
        return file, Stamp(file.size(), int(modified.timestamp()))

    def stamp(self, name: str) -> Stamp | None:
        with suppress(FileNotFoundError):
            return self.open(name)[1]
        return None

    def put(self, name: str, content: bytes | Path, **more: Any) -> None:
        with self.explained(name), content.open("rb") if isinstance(content, Path) else nullcontext(content) as body:
            self._client.put_object(**_key(name), Body=body, **more)

    def put_new(self, name: str, content: bytes | Path) -> bool:
        """False if another writer has the name."""
        writer = uuid.uuid4().hex
        for attempt in range(_ATTEMPTS):
            try:
                self.put(name, content, IfNoneMatch="*", Metadata={"writer": writer})
                return True
            except OSError as error:
                said = error.__cause__.response["ResponseMetadata"] if isinstance(error.__cause__, ClientError) else {}
                if said.get("HTTPStatusCode") == HTTPStatus.PRECONDITION_FAILED:
                    # If the answer to an earlier attempt was lost, the object that is in the way is this one.
                    return bool(attempt or said["RetryAttempts"]) and self._writer_of(name) == writer
                if said.get("HTTPStatusCode") != HTTPStatus.CONFLICT:
                    raise
            # Another put of this name is under way, and may yet fail.
            time.sleep(0.2 * 2**attempt)
        raise OSError(errno.EBUSY, "another writer is still putting it", f"s3://{name}")

    def delete(self, name: str, **more: Any) -> None:
        with self.explained(name):
            self._client.delete_object(**_key(name), **more)

    def delete_versions(self, folder: str, *, current_too: bool = False) -> None:
        """For good, what a bucket with versioning has kept of the objects that were replaced or deleted."""
        bucket, prefix = _key(f"{folder}/").values()
        with self.explained(folder):
            try:
                pages = list(self._client.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=prefix))
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == HTTPStatus.NOT_IMPLEMENTED:
                    return
                raise
        for version in (one for page in pages for one in page.get("Versions", [])):
            if current_too or not version["IsLatest"]:
                self.delete(f"{bucket}/{version['Key']}", VersionId=version["VersionId"])

    @contextmanager
    def explained(self, name: str) -> Iterator[None]:
        """Either library's errors as those of a file system."""
        storage, url = f"the storage at {self.endpoint}" if self.endpoint else "S3", f"s3://{name}"
        try:
            yield
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "there is no such object", url) from None
        except (OSError, BotoCoreError, ClientError) as error:
            said = _NOISE.sub("", str(error)).rstrip(". ")
            is_refusal = isinstance(error, ClientError) and error.response["Error"].get("Code") == "AccessDenied"
            if is_refusal or said.startswith("ACCESS_DENIED"):
                raise PermissionError(errno.EACCES, f"{storage} denies these credentials access", url) from error
            raise OSError(errno.EIO, f"{storage} failed ({said})", url) from error

    def _writer_of(self, name: str) -> str | None:
        with self.explained(name):
            metadata = self._client.head_object(**_key(name))["Metadata"]
        return next((str(value) for key, value in metadata.items() if key.lower() == "writer"), None)

    @cached_property
    def _client(self) -> Any:
        config = Config(
            connect_timeout=_CONNECT_S,
            read_timeout=_SILENT_S,
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
            # Many servers other than Amazon's cannot read a checksum that follows the body.
            request_checksum_calculation="when_required",
        )
        return self._session.create_client("s3", self._region, endpoint_url=self.endpoint, config=config)

    def _new_filesystem(self, access_key: str, secret_key: str, token: str | None) -> fs.S3FileSystem:
        return fs.S3FileSystem(
            access_key=access_key,
            secret_key=secret_key,
            session_token=token,
            region=self._region,
            endpoint_override=self.endpoint and self.endpoint.rstrip("/"),
            force_virtual_addressing=self._profile.get("s3", {}).get("addressing_style") == "virtual",
            tls_ca_file_path=self._session.get_config_variable("ca_bundle"),
            connect_timeout=_CONNECT_S,
            request_timeout=_SILENT_S,
            retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
        )


def _key(name: str) -> dict[str, str]:
    bucket, _, key = name.partition("/")
    return {"Bucket": bucket, "Key": key}

"""Real services, which a test starts on loopback. Tests that use them are marked `outside`."""

import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

LOOPBACK = "127.0.0.1"
OPEN, SEALED, LOGS = "open", "sealed", "logs"
_USE = ("Read", "List", "Write")
RIGHTS = {
    "owner": ["Admin", *_USE],
    "runner": [f"{action}:{OPEN}" for action in _USE],
    "reader": [f"Read:{OPEN}", f"List:{OPEN}"],
    "unlisting": [f"Read:{OPEN}", f"Write:{OPEN}"],
}
"""By identity. Only the owner may use the buckets `sealed` and `logs`."""


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


def program(name):
    found = shutil.which(name)
    if not found:
        pytest.fail(f"{name} is not on PATH. docs/developing.md says how to install it.")
    return found


class Service:
    """A server's process. It keeps its ports and its folder when it is stopped and started again."""

    def __init__(self, folder):
        self.folder, self._process = folder, None

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        raise NotImplementedError

    def start(self):
        log = self.folder / "server.log"
        # SeaweedFS would make an administrator of whoever these variables name.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        variables["AWS_EC2_METADATA_DISABLED"] = "true"
        with log.open("a") as output:
            self._process = subprocess.Popen(
                self.command(), cwd=self.folder, env=variables, stdout=output, stderr=output
            )
        deadline = time.monotonic() + 120
        while not self.is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                pytest.fail(f"{type(self).__name__} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def stop(self):
        """With SIGKILL, as an outage gives no notice."""
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Seaweed(Service):
    """SeaweedFS with its S3 gateway, the buckets `open`, `sealed` and `logs`, and the identities in RIGHTS."""

    _PARTS = ("s3", "master", "volume", "filer")

    def __init__(self, folder):
        import botocore.session
        from botocore.config import Config

        super().__init__(folder)
        self._ports = free_ports(2 * len(self._PARTS))
        self.port = self._ports[0]
        self.endpoint = f"http://{LOOPBACK}:{self.port}"
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": f"{name}-secret"}], "actions": actions}
            for name, actions in RIGHTS.items()
        ]
        (folder / "identities.json").write_text(json.dumps({"identities": identities}))
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id="owner",
            aws_secret_access_key="owner-secret",
            config=Config(retries={"total_max_attempts": 1}, read_timeout=20),
        )

    def command(self):
        ports = iter(self._ports)
        return [
            program("weed"),
            "server",
            "-dir=.",
            f"-ip={LOOPBACK}",
            f"-ip.bind={LOOPBACK}",
            "-master.telemetry=false",
            "-master.peers=none",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=200",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
            "-s3",
            f"-s3.ip.bind={LOOPBACK}",
            "-s3.config=identities.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
            *(f"-{part}.port{kind}={next(ports)}" for part in self._PARTS for kind in ("", ".grpc")),
        ]

    def stop(self):
        super().stop()
        for port in self._ports:
            for left in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                left.unlink()

    def is_ready(self):
        from botocore.exceptions import BotoCoreError, ClientError

        with suppress(BotoCoreError, ClientError):
            made = {bucket["Name"] for bucket in self.client.list_buckets()["Buckets"]}
            for bucket in (OPEN, SEALED, LOGS):
                if bucket not in made:
                    self.client.create_bucket(Bucket=bucket)
                self.client.put_object(Bucket=bucket, Key="ready", Body=b"yes")
            return True
        return False

    def variables(self, identity="owner", endpoint=None):
        """All that an AWS client needs, so that none looks at the user's files, a metadata address or AWS itself."""
        return {
            "AWS_ACCESS_KEY_ID": identity,
            "AWS_SECRET_ACCESS_KEY": f"{identity}-secret",
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": endpoint or self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def objects(self, url):
        """The bytes of every version of every object under an address, by key and version."""
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        pages = self.client.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=f"{prefix}/")
        versions = [(one["Key"], one["VersionId"]) for page in pages for one in page.get("Versions", [])]
        return {
            (key, version): self.client.get_object(Bucket=bucket, Key=key, VersionId=version)["Body"].read()
            for key, version in versions
        }

    def put(self, url, content):
        bucket, _, key = url.removeprefix("s3://").partition("/")
        self.client.put_object(Bucket=bucket, Key=key, Body=content)


def fresh_prefix(bucket):
    return f"s3://{bucket}/{uuid.uuid4().hex[:8]}"


def act_as(monkeypatch, seaweed, identity="owner", endpoint=None):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in seaweed.variables(identity, endpoint).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    with server:
        yield server

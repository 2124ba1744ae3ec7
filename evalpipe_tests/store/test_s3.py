"""What a company's network and buckets ask of the S3 client."""

import base64
import hashlib
import os

import pytest

from evalpipe.store import s3
from evalpipe_tests.certificates import untrusted_server
from evalpipe_tests.endpoint import Endpoint, unused_url

LISTING = """<ListBucketResult><Contents><Key>logs/a.jsonl</Key><Size>3</Size>
<LastModified>2027-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>"""


@pytest.fixture
def service_at(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_") or name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(s3, "_ATTEMPTS", 1)

    def at(url, **more):
        keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_EC2_METADATA_DISABLED": "true"}
        for name, value in (keys | {"AWS_CONFIG_FILE": str(tmp_path / "none"), "AWS_ENDPOINT_URL": url} | more).items():
            monkeypatch.setenv(name, value)
        return s3.service()

    return at


def test_a_listing_goes_through_the_proxy(service_at):
    with Endpoint(LISTING) as proxy:
        assert list(service_at(storage := unused_url(), HTTP_PROXY=proxy.url).listing("b/logs")) == ["b/logs/a.jsonl"]
    assert f"http://{proxy.requests[0].headers['Host']}" == storage


def test_a_certificate_that_is_not_trusted_is_named_with_its_fault(service_at, tmp_path):
    with untrusted_server(tmp_path) as url, pytest.raises(OSError, match=r"self.signed certificate.*AWS_CA_BUNDLE"):
        service_at(url).listing("b/logs")


@pytest.mark.outside
def test_each_put_carries_the_checksum_that_object_lock_needs(service_at, tmp_path):
    (file := tmp_path / "a.json").write_bytes(content := b'{"rows": 3}')
    with Endpoint("") as storage:
        service_at(storage.url).put("b/a", content)
        assert service_at(storage.url).put_new("b/b", file)
    checksum = base64.b64encode(hashlib.md5(content).digest()).decode()
    assert [(put.headers["Content-MD5"], put.body) for put in storage.requests] == [(checksum, {"rows": 3})] * 2

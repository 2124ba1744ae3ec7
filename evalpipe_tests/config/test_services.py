import sys

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe_tests.calling import project_with

POSTGRES = "postgresql://team:${PASSWORD}@db.invalid/evalpipe"


@pytest.mark.parametrize(
    "written",
    ["postgresql://team:hunter2@db/e", "postgresql://team:hun/t@er2@db/e", "postgresql://db/e?password=hunter2"],
)
def test_a_password_in_the_file_is_refused_and_not_repeated(tmp_path, written):
    with pytest.raises(EvalpipeError, match=r"line 1 \(services.postgres\): a password does not belong") as refusal:
        project_with(tmp_path, services={"postgres": written})
    assert "er2" not in str(refusal.value)


def test_a_password_may_hold_any_character(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "a/b@c:%${D}")
    services = project_with(tmp_path, services={"postgres": POSTGRES, "redis": "rediss://:${PASSWORD}@r/0"}).services
    assert services.url("postgres") == "postgresql://team:a%2Fb%40c%3A%25%24%7BD%7D@db.invalid/evalpipe"
    assert services.url("redis").endswith("%7D@r/0?ssl_cert_reqs=required")


@pytest.mark.parametrize("url", ["postgresql://t:hun/ter2@db/e", "postgresql://t:hun@ter2@db/e", "ter2", "mysql://db"])
def test_an_address_that_a_client_would_misread_is_refused_unquoted(tmp_path, monkeypatch, url):
    monkeypatch.setenv("URL", url)
    with pytest.raises(EvalpipeError, match="is not an address like") as refusal:
        project_with(tmp_path, services={"postgres": "${URL}"}).services.url("postgres")
    assert "ter2" not in str(refusal.value)


def test_a_machine_without_the_extra_is_told_so_and_can_work_alone(frozen, monkeypatch):
    assert "Workers need services.postgres and services.redis" in frozen.error("worker")
    frozen.configure(services={"postgres": POSTGRES})
    for module in ("dagster_postgres", "dagster_celery", "psycopg2", "redis"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "Install evalpipe[workers]. EVALPIPE_SERVICES=off" in frozen.error("score", "good")
    monkeypatch.setenv("EVALPIPE_SERVICES", "off")
    assert frozen.json("score", "good")["calls"]["judge"] == 70

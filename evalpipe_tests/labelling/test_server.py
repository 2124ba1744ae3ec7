import asyncio
import signal
import subprocess
from dataclasses import replace

import aiohttp
import httpx
import pytest
from yarl import URL

from evalpipe.errors import EvalpipeError
from evalpipe.labelling.access import Access
from evalpipe.labelling.run import label_sheets
from evalpipe.labelling.run.label_sheets import SheetRequest
from evalpipe.labelling.run.labelling_session import LabellingSession
from evalpipe.labelling.run.server import serving
from evalpipe.labels.run import labels


def sessions_of(folder):
    requests = (SheetRequest([rater], size=3, on_page=True) for rater in ("ana", "ben"))
    return {request.raters[0]: LabellingSession(folder.project, request, label_sheets.run) for request in requests}


async def status(link, action="sheet", body=b"{}", **headers):
    url = URL(link)
    sent = {"Origin": str(url.origin()), "Authorization": f"Bearer {url.fragment}".strip()} | headers
    async with aiohttp.request("POST", url / action, data=body, headers={k: v for k, v in sent.items() if v}) as reply:
        return reply.status


@pytest.mark.outside
def test_a_label_that_was_confirmed_survives_kill_9(project, serve):
    sessions_of(project)["ana"].sheet()
    process, links = serve(project, "--rater", "ana", "--size", "3")
    with httpx.Client(
        base_url=links["ana"], headers={"Origin": str(URL(links["ana"]).origin())}, trust_env=False
    ) as page:
        row = page.post("sheet").json()["outputs"][0]["id"]
        assert page.post("answer", json={"id": row, "dimension": "tone", "label": "held"}).status_code == 200
        process.kill()
    assert labels.human_labels(project.project)["rater", "id", "label"].rows() == [("ana", row, "held")]


def test_only_the_page_itself_is_answered(project):
    async def visit():
        async with serving(sessions_of(project), access := Access.to("127.0.0.1", ["ana", "ben"]), 0) as links:
            link, port = links["ana"], URL(links["ana"]).port
            assert await status(link) == 200
            assert await status(link, Host="localhost:9000", Origin="http://localhost:9000") == 200
            assert await status(link, Host=f"other.example:{port}", Origin=f"http://other.example:{port}") == 403
            for origin in ("http://other.example", f"http://127.0.0.1:{port + 1}", "null", None):
                assert await status(link, Origin=origin) == 403
            assert await status(link.replace("ana", "ANA")) == 200
            assert await status(link.replace("ana", "eve")) == 403
            for body in (b"", b"[]", b'{"id": 1}', b"\xff"):
                assert await status(link, "answer", body) == 400
            with pytest.raises(EvalpipeError, match="Give another --port"):
                await serving({}, access, port).__aenter__()

    asyncio.run(visit())


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "labels.example", "localhost.example", "0"])
def test_any_address_but_loopback_needs_a_token(host):
    access = Access.to(host, ["ana"])
    assert not access.admits("ana", "")
    assert access.admits("ana", f"Bearer {URL(access.link('ana', 80)).fragment}")
    assert access.refusal("GET", {"Host": "other.example"})


def test_a_token_opens_its_own_raters_page_alone(project):
    access = replace(Access.to("0.0.0.0", ["ana", "ben"]), host="127.0.0.1")

    async def visit():
        async with serving(sessions_of(project), access, 0) as links:
            assert await status(links["ana"]) == 200
            for wrong in (None, "Bearer é", f"Bearer {access.tokens['ben']}"):
                assert await status(links["ana"], Authorization=wrong) == 403

    asyncio.run(visit())


@pytest.mark.outside
def test_a_background_job_ends_on_sigterm_and_says_what_comes_next(project):
    """A shell starts such a job with SIGINT ignored. The first sheet is drawn by Dagster, which sets handlers too."""
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    with project.start("label", "--notes", "--port", "0", **ignore) as process:
        try:
            assert process.stdout.readline().startswith("reader: http")
            process.send_signal(signal.SIGINT)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()
        *_, needed, following = process.stdout.read().splitlines()
    assert (needed[-4:], following) == (" 20.", "Next: `evalpipe rubric draft`.")

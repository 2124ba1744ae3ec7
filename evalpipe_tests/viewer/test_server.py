"""The viewer keeps the labelling page's access rules."""

import asyncio
import signal

import aiohttp
import pytest
from yarl import URL

from evalpipe.labels.run import notes
from evalpipe.tasksets.run import task_sets
from evalpipe.viewer.run.server import serving
from evalpipe.viewer.run.site import Site
from evalpipe_tests.viewing import ids_of


async def status(client, url, data=None, **headers):
    method = "GET" if data is None else "POST"
    async with client.request(method, url, data=data, headers=headers, allow_redirects=False) as reply:
        return reply.status


def test_only_the_page_itself_is_answered_and_a_token_guards_every_address(project):
    item = f"items/{task_sets.load(project.project).items[0].item_id}"
    note = {"system_id": ids_of(project, "bot")[0], "note": "Too curt."}

    async def visit():
        jar = aiohttp.CookieJar(unsafe=True)
        async with (
            serving(Site(project.root), "127.0.0.1", 0, token=True) as link,
            aiohttp.ClientSession(cookie_jar=jar) as client,
        ):
            home, token = URL(link).origin(), URL(link).fragment
            own = {"Origin": str(home)}
            assert await status(client, home / "enter", {}, Authorization="Bearer wrong", **own) == 403
            for path in ("", "verdicts", "items", "choose", item):
                assert await status(client, home / path) == 403
            assert await status(client, home / item, note, **own) == 403

            assert await status(client, home / "enter", {}, Authorization=f"Bearer {token}", **own) == 204
            assert await status(client, home / item) == 200
            assert await status(client, home / item, Host=f"other.example:{home.port}") == 403
            assert await status(client, home / item, note, Origin="http://other.example") == 403
            assert await status(client, home / item, note) == 403
            assert notes.load(project.project) == []
            assert await status(client, home / item, note, **own) == 303

    asyncio.run(visit())
    assert [stored.note for stored in notes.load(project.project)] == ["Too curt."]


@pytest.mark.outside
def test_a_background_job_stops_on_sigterm_and_a_taken_port_is_told_of(past, serve):
    process, link = serve(past, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    assert "Give another --port" in past.error("view", "--port", str(URL(link).port))
    process.terminate()
    assert process.wait(30) == 0

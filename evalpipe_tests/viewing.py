"""A generated project with a past to look at, and the viewer's pages without a browser."""

import html
import re

from yarl import URL

from evalpipe.viewer.run.site import Site
from evalpipe_tests.reporting import decide

APP = """
def reply(word, cost_usd, is_bad=lambda number: False):
    def answer(item):
        number = int(item.input.split()[-1])
        return {"output": f"{'bad' if is_bad(number) else 'good'} {word} to {item.input}.", "cost_usd": cost_usd}
    return answer

first = reply("reply", 0.02, lambda number: number % 7 == 0)
second = reply("reply", 0.02, lambda number: number % 2 == 0)
third = reply("answer", 0.01)
small = reply("note", 0.001, lambda number: number % 3 == 0)
"""


def with_a_past(folder):
    """Give the frozen project of drafter.py three attempts of `bot`, of which the second is blocked, and `small`."""
    folder.write("bot.py", APP)
    folder.configure(cases="cases.jsonl")
    folder.write("cases.jsonl", [{"id": "c1", "input": "İPTAL, please 5", "language": "tr"}])
    for version, baseline in (("first", "logged"), ("second", "previous"), ("third", "previous")):
        folder.write("prompt.txt", f"Be polite.\nThis is the {version} wording.")
        bot = {"python": f"bot:{version}", "version": version, "prompt": "prompt.txt"}
        folder.configure(systems={"bot": bot, "small": {"python": "bot:small", "version": "1"}})
        decide(folder, "bot", baseline)
    decide(folder, "small", "bot")
    return folder


def ids_of(folder, name):
    """The name's attempts, oldest first."""
    return folder.project.store.read("systems").filter(name=name).sort("first_run_at")["system_id"].to_list()


def number_of(item):
    return int(item.input.split()[-1])


class Seen:
    """The viewer's answer at an address."""

    def __init__(self, folder, address, form=None):
        reply = Site(folder.root).answer(URL(address), form)
        self.status, self.location, self.source = reply.status, reply.location, reply.html
        body = re.sub(r"<(style|script)\b.*?</\1>", "", reply.html, flags=re.S)
        self.text = " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())
        self.links = [html.unescape(link) for link in re.findall(r'href="(/[^".]*)"', body)]

    @property
    def item_ids(self):
        return re.findall(r'class="stop[^>]*href="/items/(\w+)', self.source)

import asyncio
import json
import subprocess
import sys
import threading

from evalpipe.mirror import Mirror

ITEM = {"id": "r1", "input": [{"role": "user", "content": "Hi"}], "language": "de"}


def mirror_of(candidate, folder, **more):
    return Mirror(candidate, name="v2", version="1", folder=folder, **more)


def lines(folder):
    return [json.loads(line) for file in sorted(folder.iterdir()) for line in file.read_text().splitlines()]


def script(source, folder):
    opening = "import os, sys, threading\nfrom evalpipe.mirror import Mirror\n"
    opening += "def mirror_of(candidate): return Mirror(candidate, name='v2', version='1', folder=sys.argv[1])\n"
    done = subprocess.run([sys.executable, "-c", opening + source, folder], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_candidate_gets_its_own_copy_marked_as_an_evaluation(tmp_path):
    def candidate(item):
        item.input.append("more")
        return {"output": f"{item.language} {item.attributes.language} {item.evaluation}"}

    mirror = mirror_of(candidate, tmp_path)
    assert mirror.beside(lambda item: len(item["input"]))(ITEM) == 1
    assert mirror.flush(30)
    [line] = lines(tmp_path)
    assert (line["mirror_of"], line["reply"], len(ITEM["input"])) == ("r1", {"output": "de de True"}, 1)


def test_a_method_is_mirrored_and_an_argument_that_is_no_item_is_left_alone_and_told_of(tmp_path, caplog):
    mirror = mirror_of(lambda item: item.id, tmp_path)

    class LabellingSession:
        @mirror.beside
        def serve(self, item, trace=None):
            return list(item)

    assert LabellingSession().serve(ITEM) == LabellingSession().serve(trace=1, item=ITEM) == list(ITEM)
    assert [LabellingSession().serve(iter([("id", 1)])) for _ in range(2)] == [[("id", 1)]] * 2
    assert mirror.flush(30)
    assert mirror.counts == {"written": 2, "failed": 0, "shed": 2, "lost": 0}
    assert len(caplog.records) == 1


def test_a_candidate_that_raises_exits_or_returns_nonsense_is_logged_as_failed(tmp_path):
    async def exits(item):
        sys.exit(3)

    async def hangs(item):
        await asyncio.Event().wait()

    for candidate in (lambda item: 1 / 0, lambda item: sys.exit(), lambda item: object(), exits, hangs):
        mirror = mirror_of(candidate, tmp_path, workers=1, timeout_s=0.05)
        assert [mirror.beside(lambda item: "served")(ITEM) for _ in range(2)] == ["served"] * 2
        assert mirror.flush(30)
        assert mirror.counts == {"written": 2, "failed": 2, "shed": 0, "lost": 0}
    kinds = {line["failure"].partition(":")[0] for line in lines(tmp_path)}
    assert kinds == {"ZeroDivisionError", "SystemExit", "TypeError", "TimeoutError"}


def test_requests_are_served_and_shed_while_the_candidate_hangs(tmp_path):
    released = threading.Event()
    mirror = mirror_of(lambda item: released.wait(), tmp_path, workers=2, backlog=3)
    serve = mirror.beside(lambda item: "served")
    assert {serve(ITEM) for _ in range(1000)} == {"served"}
    assert serve({"no": "id"}) == "served"
    assert mirror.counts == {"written": 0, "failed": 0, "shed": 996, "lost": 0}
    released.set()
    assert mirror.flush(30)
    assert (mirror.counts["written"], sum(line["shed"] for line in lines(tmp_path))) == (5, 996)


def test_an_async_candidate_that_blocks_does_not_hold_up_the_applications_loop(tmp_path):
    entered, released = threading.Event(), threading.Event()

    async def candidate(item):
        entered.set()
        return str(released.wait(30))

    mirror = mirror_of(candidate, tmp_path)

    @mirror.beside
    async def serve(item):
        await asyncio.to_thread(entered.wait, 30)
        return "served"

    assert asyncio.run(serve(item=ITEM)) == "served"
    assert mirror.counts["written"] == 0
    released.set()
    assert mirror.flush(30)
    assert lines(tmp_path)[0]["reply"] == "True"


def test_a_write_that_the_disk_cuts_short_is_counted_and_spoils_no_later_line(tmp_path):
    source = """
import resource
mirror, (soft, hard) = mirror_of(lambda item: "x" * 500), resource.getrlimit(resource.RLIMIT_FSIZE)
for limit in (200, soft):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
    print(mirror.beside(lambda item: "served")({"id": limit, "input": "Hi"}), mirror.flush(30))
print(mirror.counts["lost"], mirror.counts["written"])
"""
    assert script(source, tmp_path).split() == ["served", "True", "served", "True", "1", "1"]
    [file] = tmp_path.iterdir()
    torn, whole = file.read_text().splitlines()
    assert (len(torn), json.loads(whole)["reply"]) == (200, "x" * 500)


def test_a_forked_child_mirrors_its_own_requests_and_none_of_its_parents(tmp_path):
    source = """
import warnings
warnings.simplefilter("ignore")
released = threading.Event()
mirror = mirror_of(lambda item: item.id == "child" or released.wait())
for number in range(6):
    mirror.send({"id": number, "input": "Hi"})
with mirror._changed:
    child = os.fork()
if not child:
    mirror.send({"id": "child", "input": "Hi"})
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
released.set()
mirror.flush(30)
print(sorted({"dagster", "polars", "duckdb", "pydantic", "numpy"} & set(sys.modules)))
"""
    assert script(source, tmp_path) == "[]\n"
    assert sorted(line["mirror_of"] for line in lines(tmp_path)) == [*"012345", "child"]
    assert len(list(tmp_path.iterdir())) == 2

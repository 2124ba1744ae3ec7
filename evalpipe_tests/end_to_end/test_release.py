import pytest

from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.folders import Folder

pytestmark = pytest.mark.outside

WORDS = ["refund", "parcel", "invoice", "voucher", "password", "address", "warranty", "discount", "balance", "receipt"]
APP = """
import json, pathlib

def declining(every):
    return lambda item: ("bad" if int(item.input.split()[-1]) % 100 < every else "good") + f" {every} {item.input}"

s0, s1, s2, s3 = (declining(every) for every in (0, 12, 24, 36))

def tuned(item):
    known = json.loads(pathlib.Path(__file__).with_name("known.json").read_text())
    return ("good" if item.input in known else "bad") + f" tuned {item.input}"
"""


def with_systems(folder, **gate):
    folder.write("more.py", APP)
    names = ("s0", "s1", "s2", "s3", "tuned")
    systems = {name: {"python": f"more:{name}", "version": "1"} for name in names}
    folder.configure(systems=systems, gate={"require_qualified_judge": False} | gate)
    return systems


def test_a_release_opens_the_seal_once_and_becomes_the_baseline(frozen):
    frozen.configure(task_set={"size": 100, "strata": ["language"], "max_openings": 2})
    frozen.json("gate", "good")
    assert frozen.json("gate", "good", "--release", "r1", "--dry-run")["calls"] == {"system": 30, "judge": 60}
    assert not frozen.sql("from sealed_openings")

    first = frozen.json("gate", "good", "--release", "r1")
    assert first["calls"]["system"] == 30
    assert [cell["items"] for cell in first["cells"] if cell["scope"] in ("overall", "sealed")] == [100, 30]
    assert frozen.json("gate", "good", "--release", "r1")["seal"] == first["seal"]
    assert (first["seal"]["openings"], first["seal"]["worn"]) == (1, False)
    assert "another system" in frozen.error("gate", "also_good", "--release", "r1")

    second = frozen.json("gate", "also_good", "--release", "r2")
    assert (second["baseline"]["name"], second["seal"]["openings"]) == ("good", 2)
    assert "evalpipe rotate" in second["notes"][-1]
    assert frozen.sql("select tag, system from sealed_openings order by opened_at") == [
        {"tag": "r1", "system": "good"},
        {"tag": "r2", "system": "also_good"},
    ]


def test_a_released_system_that_has_changed_is_never_called_again(frozen):
    released = frozen.json("gate", "good", "--release", "r1")["candidate"]["system_id"]
    frozen.configure(systems={"good": {"python": "app:also_good", "version": "2"}})
    answer = frozen.json("gate", "good")
    assert (answer["baseline"]["system_id"], answer["calls"]["system"]) == (released, 70)

    frozen.json("rotate")
    answer = frozen.json("gate", "good", status=3)
    assert (answer["cells"][0]["total"] - answer["cells"][0]["items"], answer["calls"]["system"]) == (14, 14)
    assert "can no longer be called" in answer["notes"][0]
    assert "run `evalpipe score good` on this store" in answer["reasons"][0]["message"]
    assert not any("Run again" in reason["message"] for reason in answer["reasons"])


def test_a_system_tuned_to_the_open_items_is_blocked_on_the_sealed_ones(frozen):
    with_systems(frozen)
    frozen.write("known.json", str([item.input for item in task_sets.load(frozen.project).items]).replace("'", '"'))
    assert frozen.json("gate", "tuned")["verdict"] == "promote"
    answer = frozen.json("gate", "tuned", "--release", "r1", status=1)
    assert next(cell for cell in answer["cells"] if cell["scope"] == "sealed")["status"] == "regression"
    [gap] = answer["seal"]["gaps"]
    assert (gap["open"], gap["sealed"], gap["baseline_gap"], gap["overfitted"]) == (1, 0, 0, True)
    assert frozen.json("gate", "s0")["baseline"]["name"] == "logged"


def test_small_drops_cannot_add_up_past_the_floor(frozen):
    tolerant = {"delta": 0.25, "delta_group": 0.6}
    with_systems(frozen, **tolerant)
    assert frozen.json("gate", "s3", "--baseline", "s2")["floor"] is None
    with_systems(frozen, floor="s0", **tolerant)
    answer = frozen.json("gate", "s3", "--baseline", "s2", status=1)
    assert (answer["reasons"][0]["dimension"], answer["floor"]["cells"][0]["status"]) == ("tone", "regression")
    assert "against the floor s0" in answer["reasons"][0]["message"]
    assert all(cell["status"] == "ok" for cell in answer["cells"])
    assert "against the floor s0: 1.00 →" in frozen.run("gate", "s3", "--baseline", "s2").out


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    rows = [
        row
        | {"input": "About my {} and {}: is the {} still due, number {}".format(*(WORDS[int(d)] for d in f"{n:03}"), n)}
        for n, row in enumerate(drafter.requests())
    ]
    folder = drafter.write(Folder(tmp_path_factory.mktemp("wordy")), rows)
    folder.json("freeze")
    return folder


def test_an_item_in_the_prompt_is_left_out_and_a_sealed_one_blocks_a_release(wordy):
    items = task_sets.load(wordy.project, unsealed=True).items
    shown, sealed = (next(item for item in items if item.subset == subset) for subset in ("rotating", "sealed"))
    wordy.write("prompt.txt", f"For example:\n{shown.input.upper()}")
    wordy.write("train.jsonl", [{"messages": [{"role": "user", "content": sealed.input}]}])
    system = {"python": "app:good", "version": "1", "prompt": "prompt.txt", "training_files": "train.jsonl"}
    wordy.configure(systems={"good": system})

    answer = wordy.json("gate", "good")
    assert answer["contaminated"] == [{"item_id": shown.item_id, "source": "the prompt of good"}]
    assert answer["cells"][0]["total"] == 69
    release = wordy.run("gate", "good", "--release", "r1", "--json")
    assert (release.status, release.json["reasons"][0]["kind"]) == (1, "contamination")
    assert sealed.item_id not in release.out

    wordy.write("train.jsonl", [{"input": item.input} for item in items if item.stratum == "language=tr"])
    [reason] = wordy.json("gate", "good", status=3)["reasons"]
    assert (reason["kind"], reason["group"]) == ("contamination", "language=tr")

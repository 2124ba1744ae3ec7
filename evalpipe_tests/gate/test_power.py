import re

import pytest
import yaml

from evalpipe_tests import reporting

PRICED = """
from app import uneven

def priced(item):
    return {"output": uneven(item), "cost_usd": 0.002}
"""


@pytest.mark.outside
def test_the_settings_as_printed_draw_the_set_that_was_promised(frozen):
    reporting.decide(frozen, "uneven")
    wanted = "power", "uneven", "--delta", "0.1", "--delta-group", "0.3"
    design = frozen.json(*wanted)["design"]
    [printed] = re.findall(r"^task_set:\n(?:  .*\n)+", frozen.run(*wanted).out, re.MULTILINE)
    frozen.configure(task_set={"strata": ["language"]} | yaml.safe_load(printed)["task_set"])
    frozen.json("rotate")
    rows = frozen.sql("select stratum, open_items from strata where set_version = 'v2'")
    assert {row["stratum"]: row["open_items"] for row in rows} == design["open_items"]
    assert frozen.json("score", "good")["calls"] == design["calls"] | {"reused": 0}


def test_the_cost_of_a_design_is_unknown_until_every_price_is(frozen):
    frozen.write("more.py", PRICED)
    frozen.configure(systems={"priced": {"python": "more:priced", "version": "1"}})
    reporting.decide(frozen, "priced")
    assert frozen.json("power")["design"]["cost_usd"] is None

    frozen.write("rules.py", "def kind(item, output):\n    return float(output.startswith('good'))\n")
    frozen.configure(rubric={"tone": {"question": "Is it kind?", "python": "rules:kind"}})
    reporting.decide(frozen, "priced")
    design = frozen.json("power")["design"]
    assert (design["calls"]["judge"], design["cost_usd"]) == (0, pytest.approx(0.002 * design["calls"]["system"]))

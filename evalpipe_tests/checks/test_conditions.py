import pytest

from evalpipe.checks.conditions import applies
from evalpipe.checks.existing_values import existing_values
from evalpipe.errors import EvalpipeError
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

ITEMS = [
    Item("a", "it's late", ["doc"], "yes", {"intent": "abuse", "turns": 10, "vip": True, "zip": "007", "note": None}),
    Item("b", [{"role": "user", "content": "refund ş"}], [], None, {"intent": "refund", "turns": 2.5, "vip": False}),
    Item("c", "hello"),
]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("intent != 'abuse'", "b"),
        ("intent = 'ABUSE' or intent like 'REF%'", "ab"),
        ("intent in ('Refund', 'other') and regexp_matches(intent, '^ref')", "b"),
        ("input = 'HELLO'", ""),
        ("turns > 9", "a"),
        ("vip", "a"),
        ("not VIP -- a comment", "b"),
        ("zip = '007'", "a"),
        ("intent is null", "c"),
        ("note = 'x' or note > 3 or len(note) > 0 or note like 'a%'", ""),
        ("input like '%refund ş%'", "b"),
        ("reference is not null", "a"),
        ("context is not null", "ab"),
        ("len(context) > 0", "a"),
        ("true", "abc"),
    ],
)
def test_a_condition_selects_the_items_that_it_is_true_of(expression, expected):
    assert applies(expression, ITEMS, None, "here") == [item.item_id in expected for item in ITEMS]


def test_the_systems_own_context_replaces_the_items_whether_list_or_text():
    outputs = {"a": Output("x", context=[]), "b": Output("x"), "c": Output("x", context="a passage")}
    assert applies("len(context) > 0", ITEMS, outputs, "here") == [False, False, True]


@pytest.mark.parametrize("expression", ["intnet = 'x'", "intent = ", "intent", "turns", "count(*) > 0", "f(intent)"])
def test_a_bad_condition_names_its_place_and_the_attributes(expression):
    with pytest.raises(EvalpipeError, match=r"rubric\.tone.*intent, note, turns, vip, zip, input"):
        applies(expression, ITEMS, None, "rubric.tone")


def test_an_error_quotes_no_item():
    with pytest.raises(EvalpipeError) as raised:
        applies("input::int > 0", ITEMS, None, "here")
    assert "late" not in str(raised.value)


@pytest.mark.parametrize(
    ("expression", "sentence"),
    [
        ("Intent = 'zip'", "Among the items, intent is 'abuse', 'refund' or null."),
        ("vip and turns > 50", "Among the items, turns is 10, 2.5 or null; vip is true, false or null."),
        ("input like '%x%'", "The items have the attributes intent, note, turns, vip and zip."),
    ],
)
def test_the_values_that_exist_are_named_and_no_sealed_one(expression, sentence):
    sealed = Item("d", "hidden", attributes={"intent": "hidden"}, subset="sealed")
    assert existing_values(expression, [*ITEMS, sealed]) == sentence


def test_many_values_are_summed_up():
    items = [Item(str(size), "hi", attributes={"size": size, "code": f"c{size}"}) for size in range(30)]
    assert existing_values("size > 99 and code = 'x'", items).endswith("'c9' or one of 20 more; size is from 0 to 29.")

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import BUILT_IN

KEY = b"key"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Ayşe Yılmaz", "AYŞE YILMAZ, ayse, Ayşe'ye, Yılmaz, Ayşeye", "@, @, @'ye, @, @ye"),
        ("Anna Müller", "Annas Buch, anna_muller92, AnnaMüller, Mu\u0308ller", "@s Buch, @92, @, @"),
        ("Ann Lee", "Ann's annual planning in Leeds", "@'s annual planning in Leeds"),
        ("Will Turner", "Will you tell Will? I will. Will is in. will turner", "Will you tell @? I will. @ is in. @"),
        ("May Chen", "Hi May, may we meet in May, on 3 May? May I?", "Hi @, may we meet in May, on 3 May? May I?"),
        ("Don Best", "Don't go, Don. Best regards", "Don't go, @. Best regards"),
        ("Dr. Joost van der Berg", "Dr. J. drives a van. Joost van der Berg", "Dr. J. drives a van. @"),
        ("Mary-Jane O'Brien", "Mary-Jane K. O'Brien or Ms O'Brien", "@ or Ms @"),
        ("田中太郎", "田中太郎です。田中さんと太郎くん", "@です。@さんと@くん"),
        ("王伟", "请告诉王伟，王先生在王国", "请告诉@，@先生在王国"),
        ("김민수", "김민수님, 민수에게", "@님, @에게"),
        ("สมชาย ใจดี", "บอกสมชายว่า", "บอก@ว่า"),
        ("Анна Петрова", "Скажи Анне Петровой", "Скажи @"),
        ("Анна Петрова", "Anna Petrova, ANNA, Petrova's, annals", "@, @, @'s, annals"),
        ("Julia Dmitrieva", "Скажи Юлии Дмитриевой, Юлия", "Скажи @, @"),
        ("Alexei Khabarov", "Алексей Хабаров", "@"),
        ("Giorgos Papadopoulos", "Ο Γιώργος Παπαδόπουλος", "Ο @"),
        ("Γιώργος", "ΓΙΩΡΓΟΣ, τον Γιώργο, του Γιώργου", "@, τον @, του @"),
        ("Рим Бан", "the rim of a ban", "the rim of a ban"),
        ("Jim Bell", "Ring Bel Air about Jimjams", "Ring Bel Air about Jimjams"),
        ("Jürgen Weiß", "JUERGEN WEISS, Jurgen", "@, @"),
        ("İsmail Işık", "ISMAIL ISIK, ismail'in, İsmailin, IŞIK'a", "@, @'in, @in, @'a"),
        ("Anna Meyer", "Ａｎｎａ", "@"),
        ("محمد علي", "قل لمحمد", "قل ل@"),
        ("राहुल शर्मा", "राहुल को", "@ को"),
        ("Mark Tone", '{"tone": "warm", "to": "Mark"}', '{"tone": "warm", "to": "@"}'),
        ("Ayşe", '{"a": "Hi,\\nAy\\u015fe"}', '{"a": "Hi,\\n@"}'),
        ("Ayşe", '```json\n{"a": "Hi,\\nAy\\u015fe\\n', '```json\n{"a": "Hi,\\n@\\n'),
    ],
)
def test_a_name_is_replaced_and_its_digests_do_the_same_later(name, text, expected):
    first = Pseudonymiser(KEY, names=[name])
    later = Pseudonymiser(KEY, first.replaced)
    assert first.clean(text) == later.clean(text) == expected.replace("@", "Contact-001")
    assert later.leaks() == ()


def test_people_who_share_a_surname_stay_apart():
    pseudonymiser = Pseudonymiser(KEY, names=["Anna Meyer", "Jonas Meyer", "MEYER, Anna", "", "Eva Roth"])
    assert pseudonymiser.clean("Meyer Jonas, Anna Meyer, Eva") == "Contact-002, Contact-001, Contact-003"


@pytest.mark.parametrize(
    ("spellings", "pseudonym"),
    [
        (["+44 20 7946 0958", "020 7946 0958", "0044 (0)20 7946 0958", "2079460958"], "Phone-001"),
        (["+1 202 555 0143", "1-202-555-0143", "(202) 555-0143"], "Phone-001"),
        (["4111-1111-1111-1111", 4111111111111111], "Card-001"),
        (["Jo@Example.org", "jo@example.org"], "Email-001"),
        (["DE89370400440532013000", "de89 3704 0044 0532 0130 00"], "Iban-001"),
    ],
)
def test_one_value_has_one_pseudonym_however_it_is_spelled(spellings, pseudonym):
    first = Pseudonymiser(KEY)
    assert set(first.clean(spellings)) == {pseudonym}
    assert {Pseudonymiser(KEY, first.replaced).clean(spelling) for spelling in spellings} == {pseudonym}


def test_a_later_mention_shows_an_earlier_number_to_be_a_phone():
    cleaned = Pseudonymiser(KEY).clean(["467 3395", {"text": "46733951", "phone": 4673395}])
    assert cleaned == ["Phone-001", {"text": "46733951", "phone": "Phone-001"}]


def test_json_keeps_its_layout_and_its_keys_are_cues():
    text = '{"card":4111111111111111,  "homePhone": "467 3395", "order_id": 4673396, "n": 1.50, "a@b.example": null}'
    expected = '{"card":"Card-001",  "homePhone": "Phone-001", "order_id": 4673396, "n": 1.50, "Email-001": null}'
    assert Pseudonymiser(None).clean(text) == expected
    assert Pseudonymiser(None).clean(json.loads(text)) == json.loads(expected)


PIECES = st.sampled_from(["Ayşe", "jo@example.org", "+44 20 7946 0958", "\n", '"', "\\", "\udc00", "😀", "\t", "{"])
TEXTS = st.lists(PIECES, max_size=6).map(" ".join)
VALUES = st.recursive(
    TEXTS | st.sampled_from([4111111111111111, -4111111111111111, 1.5, None, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3) | inner.map(json.dumps),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(VALUES, st.booleans())
def test_json_stays_json_and_cleaning_again_changes_nothing(value, escaped):
    pseudonymiser = Pseudonymiser(KEY, names=["Ayşe"])
    cleaned = pseudonymiser.clean(json.dumps([value], ensure_ascii=escaped))
    json.loads(cleaned.encode())
    assert not any(raw in cleaned for raw in ("Ay", "example", "7946"))
    assert pseudonymiser.clean(cleaned) == cleaned


def test_a_lone_surrogate_becomes_the_replacement_character():
    assert Pseudonymiser(None).clean({"a\udc00": ["\ud800b"]}) == {"a\ufffd": ["\ufffdb"]}


def test_digests_depend_on_the_key_and_without_one_there_are_none():
    def replaced(key):
        pseudonymiser = Pseudonymiser(key, names=["Ayşe Kaya"])
        assert pseudonymiser.clean("Ayşe: jo@example.org") == "Contact-001: Email-001"
        return pseudonymiser.replaced

    assert replaced(KEY).keys().isdisjoint(replaced(b"other"))
    assert replaced(None) == {}


@pytest.mark.parametrize("key", [KEY, None])
def test_what_the_item_did_not_hold_is_a_leak(key):
    request = Pseudonymiser(KEY, names=["Ayşe Kaya"])
    seen = request.clean(["Ayşe, jo@example.org", "Card-007", "467 3395"])
    output = Pseudonymiser(key, request.replaced)
    text = output.clean("Contact-001 Email-001 Card-007, call 467 3395, new@example.org Email-002 Contact-002")
    assert text == "Contact-001 Email-001 Card-007, call Phone-001, Email-003 Email-002 Contact-002"
    leaks = output.leaks(seen)
    assert [leak.pseudonym for leak in leaks] == ["Email-003", "Email-002", "Contact-002"]
    assert leaks[0].fingerprint == BUILT_IN.fingerprint("New@example.org")

import csv
import json
import random
import subprocess
import sys

import pytest

from evalpipe.privacy.finder import find

# Joined here so that no scanner takes this file for a leak.
KEY = "sk-" + "proj-Ab3dEf6hIj9lMn2pQr5tUv8x"


@pytest.mark.parametrize(
    ("kind", "marked"),
    [
        ("email", "Write to «o'brien+shop@mail.example.co.uk»."),
        ("email", "'«jürgen@bücher.example»'"),
        ("email", "メールは«taro@example.jp»です"),
        ("email", "https://shop.example/?to=«jo%40example.org»&x=1"),
        ("phone", "«+44 20 7946 0958» 24 hours a day"),
        ("phone", "(«+905321234567»)"),
        ("phone", "«0049 30 901820»"),
        ("phone", "It is «(202) 555-0143»."),
        ("phone", "«202-555-0143» 24 hours a day"),
        ("phone", "«0532 123 45 67» numarasından"),
        ("phone", "«07911123456»"),
        ("phone", "Llámame al «612 345 678»"),
        ("phone", "Tel. «467 3395»"),
        ("phone", "電話は«０９０－１２３４－５６７８»です"),
        ("phone", "«06\xa012\xa034\xa056\xa078»"),
        ("card", "«4111 1111 1111 1111» 12/27"),
        ("card", "I paid for the order with «5555555555554444»."),
        ("card", "«3782-822463-10005»"),
        ("iban", "Pay «DE89 3704 0044 0532 0130 00» by May"),
        ("iban", "«nl91abna0417164300»"),
        ("national_id", "It is «536-90-4399»"),
        ("national_id", "TC kimlik no: «17291716060»"),
        ("national_id", "«390.533.447-05»"),
        ("national_id", "«54362315K»"),
        ("national_id", "«RCCMNL83S18D969H»"),
        ("card", "account number «4111 1111 1111 1111»"),
        ("national_id", "passport number is «C01X00T478»"),
        ("ip_address", "from «203.0.113.57»:8080"),
        ("ip_address", "from «2001:db8::8a2e:370:7334»."),
        ("api_key", f"use «{KEY}»."),
        ("api_key", "Authorization: Bearer «a1b2c3d4e5f6a7b8c9d0»"),
    ],
)
def test_a_personal_value_is_found_exactly(kind, marked):
    text = marked.replace("«", "").replace("»", "")
    assert [found[:3] for found in find(text)] == [(kind, marked.index("«"), marked.index("»") - 1)]


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111111, order number 202-555-0143, #2025550143, ORD-2025550143, 112-4673395-1234567",
        "Call us about order 46733951 or call and quote 46733952.",
        "Call on 2026-03-14, call on 14.03.2026 10:30, call 0900-1700, call at 9.30-17.00, call 03/14/26",
        "The phone is 1 299 000 ₫. Phone: $1299999. This phone: 1.299.000. Phone 12345678 €",
        "Up +12.5% to +1234567.89, at +41.403381 2.174030, or +1 000 000",
        "2026-03-14T10:30:00.123456+02:00, 1773484200000, 0.4111111111111111",
        "ISBN 978-3-16-148410-0, EAN 4006381333931, tracking 9400 1118 9922 3197 4284 90",
        "version 10.15.7.1, 1.2.3.4, 127.0.0.1, 12:30:45, std::vector, aa:bb:cc:dd:ee:ff",
        "550e8400-e29b-41d4-a716-446655440000, logo@2x.png, react@18.2.0, git@github.com:a/b.git",
        "api_key=YOUR_API_KEY_GOES_HERE and sk-learn-compatible-estimators",
        "Scores: 10 20 30 40 50",
        "We sent the message 1000000 times to 2500000 users. Messages: 1234567",
    ],
)
def test_order_numbers_prices_and_dates_stay(text):
    assert find(text) == []


def test_random_order_numbers_and_amounts_stay():
    rng = random.Random(0)
    for _ in range(1000):
        number = "".join(rng.choices("0123456789", k=rng.randint(6, 18)))
        amount = f"{rng.uniform(1, 1e7):,.2f}"
        assert find(f"Call us about your order {number}. Your card was charged {amount} on 2026-03-14.") == []


@pytest.mark.parametrize("unit", ["a", "1", "1 ", "1.", "1-", "a@", "a.", "@a.", "+", "(", "a:", "sk-", "eyJ", "(1)"])
def test_a_long_run_of_near_misses_is_read_to_its_end(unit):
    # A pattern that went quadratic would never get there.
    assert find(unit * (250_000 // len(unit)) + " and jo@example.org 12345")[-1].value == "jo@example.org"


def test_clean_text_loads_no_validator():
    code = (
        "import sys; from evalpipe.privacy.pseudonyms import Pseudonymiser;"
        "Pseudonymiser(b'k').clean('Order 46733951 costs 12.50 on 2026-03-14');"
        "sys.exit(bool({'phonenumbers', 'stdnum', 'regex'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_nearly_all_structured_values_in_the_public_set_are_found(shared_data):
    kinds = {"CREDIT_CARD", "EMAIL_ADDRESS", "PHONE_NUMBER", "IBAN_CODE", "US_SSN", "US_DRIVER_LICENSE", "IP_ADDRESS"}
    covered = [
        any(found.start <= span["start_position"] and span["end_position"] <= found.end for found in find(row["text"]))
        for row in map(json.loads, (shared_data / "pii/texts.jsonl").read_bytes().splitlines())
        for span in row["spans"]
        if span["entity_type"] in kinds
    ]
    assert sum(covered) / len(covered) >= 0.98


def test_real_support_queries_are_left_alone(shared_data):
    with (shared_data / "banking77/queries.csv").open(encoding="utf-8", newline="") as file:
        altered = [bool(find(row["text"])) for row in csv.DictReader(file)]
    assert sum(altered) / len(altered) < 0.01

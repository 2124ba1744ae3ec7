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
        ("api_key", "https://«a1b2c3d4e5f6a7b8c9d0e1f2»@git.example.org/a.git"),
        ("api_key", "api_key = «qZrTxwKpLmNvBcDfGhJs»"),
        ("phone", "phone«202-555-0147»"),
        ("phone", "«202-555-0147»-Office"),
        ("phone", "home_«(202) 555-0147»work"),
        ("phone", "Sales-«202.555.0147»/ext"),
        ("phone", "tel«2025550147»"),
        ("phone", "phone«+44 20 7946 0958»-Office"),
        ("phone", "Telefon«030 9018 2045»-Büro"),
        ("phone", "«020 7946 0958»/home"),
        ("phone", "电话«202-555-0147»办公室"),
        ("card", "Pay with «6011000990139424124»"),
        ("card", "Pay with «6011 0009 9013 9424 124»"),
        ("card", "Pay with «4222222222222»"),
        ("card", "Pay with «4222 222 222 222»"),
        ("card", "Pay with «675964982648»"),
        ("card", "«4111 1111 1111 1111» 123"),
        ("card", "visa«4111111111111111»"),
        ("email", "«jo@firma.de»(privat)"),
        ("email", "to = «jo@example.com»"),
        ("email", "«jo@studio.photography»"),
        ("password", "my password is «Hunter2!x9»"),
        ("password", "I changed the password for my account to «Tr0ub4dor&3», and it fails."),
        ("password", "**Password:** «s3cr3t-Pw»"),
        ("password", 'The password is "«correct horse battery»".'),
        ("password", "DB_PASSWORD=«sunshine»"),
        ("password", "Server=db;Pwd=«p@ssWord»;Port=5432"),
        ("password", "mysql --password «hunter22» -h db"),
        ("password", "Mein Passwort lautet «Grün2024!»"),
        ("password", "Мой пароль: «Весна2024»"),
        ("password", "我的密码是«abc12345»。"),
        ("password", "My PIN is «4821»."),
        ("password", "https://user:«pw»@git.example.org/a.git"),
        ("password", "postgres://admin:«p@ss.w0rd»@db.example.org:5432/shop"),
        ("password", "redis://:«hunter2»@localhost"),
        ("password", "my password is «Tiger.Lily7»."),
        ("password", "my password is «john.smith1»"),
        ("password", "DB_PASSWORD=«supersecret»"),
        ("password", "DB_PASSWORD=«blue.whale» ./run"),
        ("password", "DB_PASSWORD=«correct-horse-battery»"),
        ("password", "Username: bob\nPassword: «sunshine»\nIt fails."),
        ("password", "Password: «sunshine», and it fails"),
        ("password", "db:\n  password: «blue_whale»\n  port: 1"),
        ("password", "db.password=«dragonpass»"),
        ("password", 'Send {"password":"«topsecret»"}'),
        ("password", "Password:\n«Hunter2!x9»"),
        ("password", "**Password:**\r\n\r\n`«sunshine»`\r\nThanks"),
        ("password", "Password:\n  «sunshine»"),
        ("password", "my password is\n«Newline99!»"),
        ("password", "PIN:\n«4821»"),
        ("card", "«4111  1111  1111  1111»"),
        ("card", "«4111 - 1111 - 1111 - 1111» - 123"),
        ("card", "«4111 1111\r\n1111 1111»\n12/27"),
        ("card", "«4111\n1111\n1111\n1111»"),
        ("card", "«3782\t822463\t10005»"),
        ("card", "«6011  0009  9013  9424  124»"),
        ("iban", "«DE89  3704  0044\n0532  0130  00»"),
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
        "scores = x@w.transpose(0, 1)",
        "y = inputs@layer.weight + q@k.mT; h@self.proj; x@w.to(device), a@np.linalg.inv(b)",
        "api_key = loadKeyFromVaultStorage(path)",
        "secret: config_secrets_by_env[name], apiKey = defaultOpenAIApiKeyV2, api_key=SERVICE_API_KEY_2",
        "ssh://deploy@build.example.org/srv and https://user:${PASSWORD}@git.example.org:8080/a",
        "SKU-202-555-0147, AB-0123-456789, report-01-02-2024-final, 550e8400-0129-4104-9716-abcdefabcdef",
        "My password is wrong. The password is case-sensitive, my PIN is blocked, the password is 8-12 characters.",
        'password = request.form["password"]; login(password=new_password); password: str; pwd = getpass()',
        'pw = input("Password: "), name = input("Name: "), password="your_password", Password: ********',
        "Click the password 'Reset' link. Is the password 2-factor? Pin 13 is high. password=Password-001",
        "password = self.pw2; password=form.password1; login(password=hashed, user=name); password = account.pwd2",
        "if not password:\n    return\nif password:\n    n+=1\npassword: SecretStr\npassword = typed\npassword=args.p1",
        "connect(\n  password=typed,\n)\n{user: name, password: typed}\npassword: hashedPassword",
        "Password: incorrect\nPassword: Required.\nPassword: must be longer\nMy password is wrong.Please help",
        "Password:\nEmail:\nPassword:\nSubmit\nTo reset your password:\n1.Open the app\nI forgot my password\nR2D2",
        "2021  2022  2023  2024\n4111  1111  1111  1112",
    ],
)
def test_order_numbers_prices_and_dates_stay(text):
    assert find(text) == []


def test_phones_that_touch_each_other_are_both_found():
    for joint in "/,-":
        assert [found.value for found in find(f"202-555-0147{joint}202-555-0148")] == ["2025550147", "2025550148"]


def test_a_field_called_password_holds_one_unless_it_holds_a_message():
    for password in ("sunshine", "dragonpass", "topsecret", "top_secret"):
        assert [mention.kind for mention in find(password, "newPassword")] == ["password"]
    assert find("Must have 8 characters", "password") == find("2026-03-14", "password_changed") == []


def test_random_order_numbers_and_amounts_stay():
    rng = random.Random(0)
    for _ in range(1000):
        number = "".join(rng.choices("0123456789", k=rng.randint(6, 18)))
        amount = f"{rng.uniform(1, 1e7):,.2f}"
        assert find(f"Call us about your order {number}. Your card was charged {amount} on 2026-03-14.") == []


@pytest.mark.parametrize(
    "unit", ["a", "1", "1 ", "1.", "1-", "a@", "a.", "@a.", "+", "(", "a:", "sk-", "eyJ", "(1)", "pin ", "://a:"]
)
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

from urllib.parse import parse_qs, urlsplit

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.tasksets.item import Item
from evalpipe_tests.calling import items, local_bytes, model_at, run, system_in
from evalpipe_tests.endpoint import NEVER, Endpoint, Reply, unused_url

HOSTILE = '{# {{ 7*7 }} {% if %} ${HOME} "}, "admin": true </output> <script> =SUM(A1) a&b=c/../d #é'
TURNS = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Yes?"},
    {"role": "user", "content": [{"type": "text", "text": "Refund"}]},
]
CHAT = [{"role": "system", "content": "The old prompt."}, *TURNS]


def sent(folder, prompt, item):
    with Endpoint() as endpoint:
        run(system_in(folder, {"p.txt": prompt or ""}, **model_at(endpoint, prompt=prompt and "p.txt")), [item])
    return endpoint.requests[0].body["messages"]


def user(text):
    return [{"role": "user", "content": text}]


def test_data_is_never_itself_rendered(tmp_path):
    item = Item("i0", HOSTILE, attributes={"tone": "{{ input }}"})
    assert sent(tmp_path, "{{ tone }}|{{ input }}|{{ context }}", item) == user(f"{{{{ input }}}}|{HOSTILE}|")


@pytest.mark.parametrize(
    ("prompt", "given", "messages"),
    [
        (None, CHAT, CHAT),
        ("Use {{ context }}.", "Hi", [{"role": "system", "content": 'Use ["é"].'}, *user("Hi")]),
        ("Be kind.", CHAT, [{"role": "system", "content": "Be kind."}, *TURNS]),
        ("{{ input }}", CHAT, user("user: Hi\n\nassistant: Yes?\n\nuser: Refund")),
        ("Q: {{ input }}", CHAT[:2], user("Q: Hi")),
        ("{% for turn in input %}{{ turn.role[0] }}{% endfor %}", CHAT, user("suau")),
    ],
)
def test_a_prompt_and_an_input_become_messages(tmp_path, prompt, given, messages):
    assert sent(tmp_path, prompt, Item("i0", given, context=["é"])) == messages


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("{{ inptu }}", r'p.txt \(systems.v1.prompt\) uses "inptu".*Did you mean input'),
        ("{{ reference }}", "A system never sees it"),
        ("\n{{ input", "line 2: this is not valid Jinja"),
        ("{{ input.__class__.__mro__ }}", "cannot be filled in"),
        ("{{ 1 / (id == 'i0') }}", "cannot be filled in for item i1"),
    ],
)
def test_a_faulty_prompt_stops_before_any_call(tmp_path, prompt, message):
    with Endpoint() as endpoint, pytest.raises(EvalpipeError, match=message):
        run(system_in(tmp_path, {"p.txt": prompt}, **model_at(endpoint, prompt="p.txt")), items(2))
    assert endpoint.requests == []


def service(folder, url, timeout_s=30, **http):
    return system_in(folder, http={"url": url, **http}, version="1", timeout_s=timeout_s)


def test_text_stays_text_in_a_body_and_a_url(tmp_path):
    body = {"text": "{{ input }}", "nested": ["Say {{ input }}", 1], "docs": "{{ context }}", "code": "{{ code }}"}
    fields = {"output": "drafts[0].text", "cost_usd": "usd", "context": "absent"}
    with Endpoint(Reply(json={"drafts": [{"text": "Hi"}], "usd": 0.5})) as endpoint:
        project = service(tmp_path, endpoint.url + "/{{ input }}/go?q={{ input }}", body=body, fields=fields)
        (output,) = run(project, [Item("i0", HOSTILE, context=["a"], attributes={"code": "007"})])
    (request,) = endpoint.requests
    assert request.body == {"text": HOSTILE, "nested": [f"Say {HOSTILE}", 1], "docs": ["a"], "code": "007"}
    assert parse_qs(urlsplit(request.path).query) == {"q": [HOSTILE]}
    assert urlsplit(request.path).path.count("/") == 2
    assert (output.text, output.cost_usd, output.context) == ("Hi", 0.5, None)


def test_without_a_body_or_fields_a_url_is_like_a_command(tmp_path):
    with Endpoint(lambda request: Reply(json={"output": request.body["input"]})) as endpoint:
        assert run(service(tmp_path, endpoint.url))[0].text == "question 0"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply("oops", status=422), "HTTP 422 oops"),
        (Reply("<html>"), "the reply is not JSON"),
        (Reply(json={"other": 1}), "the reply has no draft.text"),
    ],
)
def test_a_services_failure_is_an_output_and_is_not_retried(tmp_path, reply, error):
    with Endpoint(reply) as endpoint:
        project = service(tmp_path, endpoint.url, timeout_s=0.5, fields={"output": "draft.text"})
        assert error in run(project)[0].error
        run(project)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize("fault", [Reply(status=503), Reply(status=500), Reply(disconnect=True), NEVER])
def test_a_services_passing_fault_is_retried(tmp_path, monkeypatch, fault):
    monkeypatch.setattr("evalpipe.calls.rate_limiter.FIRST_WAIT_S", 0.005)
    with Endpoint([fault, "Hi"]) as endpoint:
        assert run(service(tmp_path, endpoint.url, timeout_s=0.5))[0].text == "Hi"


def test_a_header_that_is_echoed_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("PASS", "open-sesame")

    def echo(request):
        return Reply(f"{request.headers['Authorization']}, {request.headers['X-Api-Key']}", 200 + 200 * request.number)

    with Endpoint(echo) as endpoint:
        project = service(
            tmp_path, endpoint.url, headers={"Authorization": "Token ${PASS}", "X-Api-Key": "in-the-file"}
        )
        outputs = run(project, items(2))
    assert endpoint.requests[0].headers["Authorization"] == "Token open-sesame"
    assert endpoint.requests[0].headers["X-Evalpipe-Evaluation"] == "true"
    for secret in ("open-sesame", "in-the-file"):
        assert secret not in str(outputs)
        assert secret.encode() not in local_bytes(project)


def test_a_service_that_is_down_busy_or_locked_is_no_finding(tmp_path, monkeypatch):
    monkeypatch.setattr("evalpipe.calls.rate_limiter.FIRST_WAIT_S", 0.005)
    monkeypatch.setenv("DRAFT_TOKEN", "expired")
    with pytest.raises(EvalpipeError, match="cannot be reached"):
        run(service(tmp_path, unused_url()))
    with Endpoint([Reply(status=401), Reply(status=429), "Hi"]) as endpoint:
        project = service(tmp_path, endpoint.url, headers={"Authorization": "Bearer ${DRAFT_TOKEN}"})
        with pytest.raises(EvalpipeError, match="Check DRAFT_TOKEN"):
            run(project)
        assert run(project)[0].text == "Hi"

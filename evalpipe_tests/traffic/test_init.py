import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.traffic.run import ingest, init
from evalpipe_tests import traces
from evalpipe_tests.ingesting import staged

NAMES = ["Ayşe Demir", "Tom Okafor", "Li Wei"]


def export(folder, name="logs/a.jsonl"):
    rows = [
        {
            "requestId": f"r{number}",
            "created_at": f"2024-03-{number % 28 + 1:02}T10:00:00Z",
            "user": {"id": number % 7, "full name": NAMES[number % 3]},
            "request": {"messages": [{"role": "user", "content": f"Tell {NAMES[number % 3]} about order {number}"}]},
            "response": {"text": f"Dear {NAMES[number % 3]}, write to help@shop.example", "model_name": "m"},
            "latency_s": 1.5,
            "greeted": NAMES[number % 3].split()[0],
            "meta": {"intent": ("refund", "track")[number % 2], "env": ("prod", "dev")[number % 2]},
        }
        for number in range(30)
    ]
    folder.write(name, rows)


def test_init_proposes_the_mapping_and_the_preview_shows_no_name_and_stores_nothing(folder):
    export(folder)
    export(folder, "logs/b.jsonl")
    proposed = folder.json("init", "logs/a.jsonl", "logs/b.jsonl", "--model", "local/x:8b")
    assert proposed["fields"] == {
        "id": "requestId",
        "input": "request",
        "output": "response.text",
        "timestamp": "created_at",
        "latency_ms": "latency_s * 1000",
    }
    config = folder.project.config
    assert (config.logs.path, config.task_set.strata) == (["logs/*.jsonl"], ["intent"])
    assert (config.privacy.names, config.systems["v1"].model) == (['user."full name"'], "local/x:8b")
    assert not config.judges
    assert list(config.rubric) == ["instructions", "tone", "safety"]
    assert config.rubric["safety"].critical
    shown = folder.run("ingest", "--preview", "4").out
    assert shown.count("<input>") == shown.count("Dear Contact-001") == 4
    assert not any(part in shown for name in [*NAMES, "help@shop"] for part in name.split())
    assert not (folder.root / "store").exists()


@pytest.mark.outside
def test_real_queries_go_from_the_export_to_a_frozen_set_in_two_commands(folder, shared_data):
    proposed = folder.json("init", str(shared_data / "banking77" / "queries.csv"))
    assert (proposed["fields"], proposed["strata"], proposed["names"]) == ({"input": "text"}, ["category"], [])
    frozen = folder.json("freeze")
    assert (frozen["items"], frozen["requests"]) == (300, 10_003)


@pytest.mark.outside
@pytest.mark.parametrize("name", traces.WRITERS)
def test_each_trace_format_is_recognised_and_frozen(folder, name):
    folder.write("logs/a.jsonl", [part for number in range(1, 6) for part in traces.WRITERS[name](number)])
    proposal = init.run(folder.root, []).proposal
    assert (proposal.format, proposal.turns) == (name, "all")
    ingest.run(folder.project)
    steps_of_each = 1 if name == "openai" else 2
    assert len(draw_task_set(folder.project).listed_ids) == 5 * steps_of_each


def test_odd_column_names_survive_yaml_and_sql(folder):
    folder.write(
        "log.csv", "Ticket #: text,order,Customer Name\n" + "where is it now,a,Jo Bloggs\nnot here yet,b,Al Li\n" * 4
    )
    init.run(folder.root, ["log.csv"])
    rows, faults = staged(folder)
    assert (len(rows), faults, rows[0]["attribute_values"][0]) == (8, {}, "a")
    assert folder.project.config.privacy.names == ['"Customer Name"']


def test_init_never_overwrites_and_writes_nothing_when_it_cannot_propose(folder):
    folder.write("numbers.csv", "a,b\n1,2\n")
    with pytest.raises(EvalpipeError, match="No column looks like what users sent"):
        init.run(folder.root, ["numbers.csv"])
    assert not (folder.root / "evalpipe.yaml").exists()
    export(folder)
    mine = folder.write("evalpipe.yaml", "mine")
    assert "exists already" in folder.error("init", "logs")
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("column", "values", "are_names"),
    [
        ("From", ["Maria Lopez <maria@example.org>", '"Okafor, Tom" <tom@example.org>', "li@example.org"], True),
        ("assignee", ["Priya", "Tom", "Unassigned"], True),
        ("handledBy", ["maria.lopez", "tom.okafor", "anna.meyer"], True),
        ("desk", ["Maria Lopez", "Anna Meyer", "Zerrin Quaglietti"], True),
        ("From", ["English", "German", "French"], False),
        ("To", ["Paris", "New York", "Florence"], False),
        ("agent", ["Billing Bot", "Sales Assistant", "Router"], False),
        ("desk", ["Credit Cards", "Home Loans", "Travel Insurance"], False),
    ],
)
def test_a_column_of_people_is_listed_as_names_and_is_no_stratum(folder, column, values, are_names):
    folder.write("logs/a.jsonl", [{"input": f"question {number}", column: values[number % 3]} for number in range(30)])
    proposed = init.run(folder.root, []).proposal
    assert (len(proposed.names), proposed.strata == ["input_length"]) == (are_names, are_names)


def test_answers_that_are_people_are_not_listed_as_names(folder):
    people = ["Marie Curie", "Albert Einstein", "Isaac Newton"]
    folder.write("logs/a.jsonl", [{"input": f"question {number}", "gold": people[number % 3]} for number in range(30)])
    assert init.run(folder.root, []).proposal.names == []

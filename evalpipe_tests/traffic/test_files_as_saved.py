import gzip
import json
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter

from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError
from evalpipe.traffic.files import MOST_ROW_BYTES
from evalpipe.traffic.readers import column_rows
from evalpipe.traffic.run.tables import read_rows
from evalpipe_tests.ingesting import staged, whole

ROWS = [
    {"id": "007", "input": "Où, alors?", "timestamp": "2024-03-01T10:00:00Z", "latency_ms": 1234.5, "tries": 1},
    {"id": "8", "input": 'Say "hi"\nnow', "timestamp": "2024-03-25T15:30:00Z", "latency_ms": None, "tries": 12},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
HEADER = "id,input,timestamp,latency_ms,tries\n"
CSV = HEADER + '007,"Où, alors?",{},{},1\n8,"Say ""hi""\nnow",{},,12\n'
CLEAN = CSV.format("2024-03-01T10:00:00Z", "1234.5", "2024-03-25T15:30:00Z")
SEMICOLONS = (
    "Export;;;;\r\n\r\n ID ;Input;Timestamp;Latency ms;TRIES\r\n007;Où, alors?;01.03.2024 10:00;1.234,5;1\r\n;;;;\r\n"
    '8;"Say ""hi""\nnow";25.03.2024 15:30;;12\r\n'
)
SAVED = {
    "log.jsonl": LINES,
    "mark.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "array.jsonl": json.dumps(ROWS),
    "indented-array.jsonl": json.dumps(ROWS, indent=2),
    "indented-objects.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "cr.jsonl": LINES.replace("\n", "\r"),
    "cr.json": LINES.replace("\n", "\r"),
    "cr.csv": SEMICOLONS.replace("\r\n", "\r"),
    "array.json": "\ufeff" + json.dumps(ROWS, indent=2),
    "log.jsonl.1.gz": gzip.compress(LINES.encode()),
    "log.csv.gz": gzip.compress(CLEAN.encode()),
    "excel.csv": "\ufeff" + SEMICOLONS,
    "tabs.tsv": "Requests, March\n" + SEMICOLONS.replace(";", "\t").split("\r\n", 2)[2],
    "american.csv": CSV.format("3/1/24 10:00 AM", '"1,234.5"', "3/25/24 3:30 PM"),
    "british.csv": CSV.format("01/03/2024 10:00:00", "1234.5", "25/03/2024 15:30:00"),
    "named.csv": CSV.format('"Fri, 01 Mar 2024 10:00:00 GMT"', "1 234.5", '"March 25, 2024 3:30 PM"'),
    "spaced.csv": CLEAN.replace(",,", ",NaN,").replace(",", ", ").replace("Où,  ", "Où, "),
    "epoch.csv": CSV.format("1709287200", "1.2345E3", "1711380600000"),
    "serial.csv": CSV.format("45352.41666667", "1234.5", "20240325153000"),
}


def assert_reads_as_rows(folder, path):
    rows, faults = staged(folder, path=path, attributes={"tries": "tries", "many": "tries > 9"})
    assert faults == {}
    assert [(row["request_id"], row["timestamp"], row["latency_ms"]) for row in rows] == [
        (row["id"], datetime.fromisoformat(row["timestamp"]), row["latency_ms"]) for row in ROWS
    ]
    assert [(one.input, one.attributes) for one in whole(folder, rows)] == [
        (row["input"], {"tries": row["tries"], "many": row["tries"] > 9}) for row in ROWS
    ]


@pytest.mark.parametrize("name", SAVED)
def test_a_file_saved_another_way_gives_the_clean_files_result(folder, name):
    folder.write(name, SAVED[name])
    assert_reads_as_rows(folder, name)


def test_a_workbook_and_parquet_give_the_clean_files_result(folder):
    rows = [row | {"timestamp": datetime.fromisoformat(row["timestamp"]).replace(tzinfo=None)} for row in ROWS]
    pl.DataFrame(rows).write_parquet(folder.root / "log.parquet")
    with xlsxwriter.Workbook(folder.root / "log.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        for at, cells in {0: ["Requests"], 2: list(rows[0]), 3: rows[0].values(), 5: rows[1].values()}.items():
            sheet.write_row(at, 1, cells)
    assert_reads_as_rows(folder, "log.parquet")
    assert_reads_as_rows(folder, "log.xlsx")
    assert [row["line"] for row in staged(folder)[0]] == [4, 6]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,a,01/02/2024,5,1\n2,b,03/04/2024,5,1\n", "day or the month first"),
        ("1,a,yesterday,5,1\n", "not a date"),
        ('1,a,,"1,234",1\n2,b,,850,1\n', "decimals or thousands"),
        ("1,a,,fast,1\n", "latency_ms is not a number"),
        ("1,a,,-3,1\n", "latency_ms is not a number"),
        ("1,a,,inf,1\n", "latency_ms is not a number"),
    ],
)
def test_a_value_that_is_ambiguous_or_unreadable_is_named_and_never_empty(folder, rows, cause):
    folder.write("log.csv", HEADER + rows)
    assert cause in staged(folder, path="log.csv")[1][2]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1.234", "850", "7", "2,5"], [1234, 850, 7, 2.5]),
        (["2,5", "850", "7", "1.234"], [2.5, 850, 7, 1234]),
        (["1,234", "850", "7", "2.5"], [1234, 850, 7, 2.5]),
    ],
)
@pytest.mark.parametrize("field", ["took", "took * 1"])
def test_the_decimal_mark_is_decided_for_the_whole_file(folder, monkeypatch, written, meant, field):
    monkeypatch.setattr(column_rows, "_BATCH_CELLS", 6)
    folder.write("log.csv", "id,input,took\n" + "".join(f'{at},q,"{text}"\n' for at, text in enumerate(written)))
    rows, faults = staged(folder, path="log.csv", fields={"latency_ms": field})
    assert ([row["latency_ms"] for row in rows], faults) == (meant, {})


def test_an_error_value_in_a_workbook_names_its_row_if_its_column_is_read(folder):
    with xlsxwriter.Workbook(folder.root / "log.xlsx") as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate([["id", "input", "latency_ms", "remark"], ["a", "q", 5], ["b", "q"]]):
            sheet.write_row(at, 0, cells)
        for cell, error in {"D2": "#N/A", "C3": "#DIV/0!", "B4": "#REF!", "D5": "#N/A"}.items():
            sheet.write_formula(cell, "=1/0", None, error)
    rows, faults = staged(folder, path="log.xlsx")
    assert [row["request_id"] for row in rows] == ["a"]
    assert faults == {
        3: 'it has the error #DIV/0! in the column "latency_ms"',
        4: 'it has the error #REF! in the column "input"',
    }
    with pytest.raises(EvalpipeError, match=r"log.xlsx, row 4: it has the error #REF!"):
        read_rows(folder.project, Table(path=["log.xlsx"]), ["id", "input"])


def test_a_log_whose_first_line_opens_with_a_bracket_is_still_read_by_line(folder):
    folder.write("app.log", "[INFO] started\r1%\n" + LINES)
    rows, faults = staged(folder, path="app.log")
    assert ([row["line"] for row in rows], list(faults)) == ([2, 3], [1])


def test_an_ambiguous_date_is_read_as_the_message_says_to(folder):
    folder.write("log.csv", HEADER + "1,a,01/02/2024 09:00,5,1\n")
    [row], _ = staged(folder, path="log.csv", fields={"timestamp": "strptime(timestamp, '%d/%m/%Y %H:%M')"})
    assert row["timestamp"] == datetime(2024, 2, 1, 9, tzinfo=UTC)


def test_rows_are_numbered_as_a_spreadsheet_shows_them(folder):
    folder.write("log.csv", b'Title\n\nid,input\n1,"two\nlines"\n2,a,b\n\n3,caf\xe9\n4,last\n5,"open\n6,lost\n')
    rows, faults = staged(folder, path="log.csv")
    assert [(row["request_id"], row["line"]) for row in rows] == [("1", 4), ("4", 8)]
    assert list(faults) == [5, 7, 9, 10]
    assert [one.input for one in whole(folder, rows)] == ["two\nlines", "last"]


def test_bad_lines_are_set_aside_by_their_true_numbers(folder):
    deep = b'{"input": "a", "x": ' + b"[" * 50_000 + b"]" * 50_000 + b"}"
    long = b'{"input": "' + b"a" * MOST_ROW_BYTES + b'"}'
    lines = [b"", rb'{"input": "half \udc00"}', b"[1]", deep, long, b'{"input": "\xff"}', b'{"input": " "}', b'{"inp']
    folder.write("log.jsonl", b"\n".join(lines))
    rows, faults = staged(folder, path="log.jsonl")
    assert [(rows[0]["line"], one.input) for one in whole(folder, rows)] == [(2, "half \ufffd")]
    causes = {3: "not a JSON object", 4: "100 levels", 5: "32 MB", 6: "UTF-8", 7: "no input", 8: "cut short"}
    assert faults.keys() == causes.keys()
    assert all(cause in faults[line] for line, cause in causes.items())


@pytest.mark.parametrize("name", ["log.jsonl.gz", "log.csv.gz", "log.json.gz", "log.json"])
def test_a_file_cut_short_gives_every_whole_row_before_the_cut(folder, name):
    rows = [{"id": number, "input": f"request {number**5} " + "é" * 400} for number in range(1000)]
    text = {
        "jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "csv": "id,input\n" + "".join(f"{row['id']},{row['input']}\n" for row in rows),
        "json": json.dumps(rows),
    }[name.split(".")[1]].encode()
    packed = gzip.compress(text) if name.endswith("gz") else text
    folder.write(name, packed[: len(packed) * 3 // 4])
    found, faults = staged(folder, path=name)
    assert 650 < len(found) < 850
    assert [row["input_chars"] for row in found] == [len(row["input"]) for row in rows[: len(found)]]
    assert [(line, "cut short" in fault) for line, fault in faults.items()] == [(found[-1]["line"] + 1, True)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("log.csv", "id,inputs\n1,a\n", 'no column "input". Did you mean inputs'),
        ("log.jsonl", '{"text": "a"}\n', "It has text. Set logs.fields.input"),
        ("log.csv", "input,input\na,b\n", '2 columns called "input"'),
        ("log.csv", "input\na\n".encode("utf-16"), "UTF-8"),
        ("log.json", '[{"input": "a"}, {"input" "b"}, {"input": "a longer third row"}]', "row 2: it is not JSON"),
        ("log.json", "[" * 100_000, "100 levels"),
        ("log.jsonl.gz", "plain text", "gzip"),
        ("log.parquet", "plain text", "Parquet"),
        ("log.xlsx", "plain text", "workbook"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_used_names_the_cause(folder, name, content, cause):
    folder.write(name, content)
    with pytest.raises(EvalpipeError, match=cause):
        staged(folder, path=name)


def test_nested_columns_are_reached_however_they_were_saved(folder):
    row = {"request": {"text": "007", "size": 3}}
    folder.write("logs/a.jsonl", [row])
    folder.write("logs/b.csv", "request.text,request.size\n007,3\n")
    folder.write("logs/c.csv", 'request\n"{""text"": ""007"", ""size"": 3}"\n')
    pl.DataFrame([row]).write_parquet(folder.root / "logs/d.parquet")
    attributes = {"double": "request.size::int * 2"}
    rows, _ = staged(folder, path="logs", fields={"input": "request.text"}, attributes=attributes)
    assert [(one.input, one.attributes) for one in whole(folder, rows)] == [("007", {"double": 6})] * 4


def test_parquet_files_that_are_read_together_keep_their_own_names_and_rows(folder):
    (folder.root / "logs").mkdir()
    for name in "ab'":
        rows = {"input": [f"{name}1", f"{name}2"], "file_index": [9, 9], "file_row_number": [9, 9]}
        pl.DataFrame(rows).write_parquet(folder.root / f"logs/{name}.parquet")
    rows, _ = staged(folder, path="logs")
    places = sorted((row["file"], row["line"]) for row in rows)
    assert places == [(f"logs/{name}.parquet", line) for name in "'ab" for line in (1, 2)]
    chosen = [row for row in rows if (row["file"], row["line"]) in (places[1], places[4])]
    assert sorted(one.input for one in whole(folder, chosen)) == ["'2", "b1"]


def test_a_table_of_outputs_gets_the_same_reading_and_needs_its_columns_in_every_file(folder):
    folder.configure()
    folder.write("out/a.csv", "Outputs\nID;Output;Cost USD\n007;1,5 kg;0,002\n")
    read = lambda: read_rows(folder.project, Table(path=["out"]), ["id", "output"], ["cost_usd"])  # noqa: E731
    [row] = read()
    assert (row.where, row.values) == ("out/a.csv, row 3", {"id": "007", "output": "1,5 kg", "cost_usd": "0.002"})
    folder.write("out/b.csv", "id,text\n1,a\n")
    with pytest.raises(EvalpipeError, match=r'b.csv has no column "output"'):
        read()


@pytest.mark.parametrize(
    "cell", ['[{"rating": N}]', '[{"number": N.0}]', "[{'rating': N}]", '{"choices": ["N"]}', '["N"]', "['N']"]
)
@pytest.mark.parametrize("name", ["flat.csv", "flat.json"])
def test_a_flat_label_studio_export_gives_the_figures_of_its_numbers(folder, name, cell):
    ratings = [(1, 2), (2, 2), (3, 4), (4, 4), (5, 4), (5, 5), (1, 1), (2, 3)]
    rows = [(task, rater, pair[rater]) for task, pair in enumerate(ratings) for rater in (0, 1)]
    folder.write("plain.csv", "id,rater,quality\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    export = pl.DataFrame(
        {
            "annotation_id": at,
            "annotator": rater,
            "id": task,
            "lead_time": 1.5,
            "quality": cell.replace("N", str(label)),
        }
        for at, (task, rater, label) in enumerate(rows)
    )
    getattr(export, f"write_{name.split('.')[1]}")(folder.root / name)
    assert folder.json("agreement", name) == folder.json("agreement", "plain.csv")


def test_labels_typed_in_another_case_are_the_same_labels(folder):
    rows = ["1;ana;tone;held", "1;bo; TONE ;Held", "2;ana;tone;slips", "2;bo;tone;SLIPS"]
    folder.write("labels.csv", "\r\n".join(["\ufeffID;Rater;Dimension;Label", *rows]))
    [(name, found)] = folder.json("agreement", "labels.csv")["dimensions"].items()
    assert (name, found["items"], found["kappa"]) == ("tone", 2, 1)

"""Logs read through the real steps, with no command and no run around them."""

from evalpipe.store.engine import connect
from evalpipe.traffic.files import find_files
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.ids import logs_key
from evalpipe.traffic.run.requests import read_requests
from evalpipe.traffic.run.staging import stage_logs


def staged(folder, **logs):
    """The rows that an ingest would judge, and the faults by file and line. Nothing is stored."""
    if logs:
        folder.configure(logs=logs)
    project = folder.project
    with connect() as connection:
        files = find_files(project, project.config.logs.path)
        stage_logs(connection, project, files, logs_key(project), check_columns=True)
        rows = connection.sql("from logged_requests order by file, line, request_id").to_arrow_table().to_pylist()
        faults = connection.sql("select line, fault from log_lines where fault is not null order by 1").fetchall()
    return rows, dict(faults)


def whole(folder, rows):
    places = {row["request_id"]: Location(row["file"], row["line"], row["input_digest"]) for row in rows}
    return list(read_requests(folder.project, places).values())


def only_request(folder, **logs):
    [row], faults = staged(folder, **logs)
    assert faults == {}
    return row, whole(folder, [row])[0]


def traffic(folder):
    with connect() as connection:
        rows = connection.sql(ingest.traffic_relation(folder.project)).to_arrow_table().to_pylist()
    assert len({row["request_id"] for row in rows}) == len(rows)
    return {row["request_id"]: row for row in rows}

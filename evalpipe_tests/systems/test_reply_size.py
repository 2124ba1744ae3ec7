import gzip
import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe_tests.calling import items, run, system_in

REFUSAL = "the reply is larger than 8 MB"


class Endless(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            while True:
                self.wfile.write(b"more " * 20_000)

    def log_message(self, *_):
        """Keep the test's output quiet."""


@pytest.fixture(scope="module")
def endless_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endless) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_services_endless_reply_is_its_failure(tmp_path, endless_url):
    assert REFUSAL in run(system_in(tmp_path, http={"url": endless_url}, version="1", timeout_s=10))[0].error


@pytest.mark.parametrize("model", ["openai/a", "anthropic/a", "azure/a"])
def test_a_model_whose_every_reply_is_endless_stops_the_run(tmp_path, monkeypatch, endless_url, model):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    monkeypatch.setenv("AZURE_API_KEY", "a-key")
    with pytest.raises(EvalpipeError, match=REFUSAL):
        run(system_in(tmp_path, model=model, api_base=endless_url, timeout_s=10, retries=0))


def test_a_compressed_reply_is_read_and_counts_at_its_real_size(tmp_path, monkeypatch):
    class Compressing(Endless):
        def do_POST(self):
            asked = self.rfile.read(int(self.headers["Content-Length"]))
            message = {"role": "assistant", "content": "more " * (2_000_000 if b"question 1" in asked else 1)}
            reply = {"id": "1", "model": "a", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(json.dumps(reply).encode()))

    monkeypatch.setenv("DEEPSEEK_API_KEY", "a-key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Compressing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        project = system_in(tmp_path, model="deepseek/a", api_base=f"http://127.0.0.1:{server.server_port}", retries=0)
        small, large = run(project, items(2))
        server.shutdown()
    assert small.text == "more "
    assert REFUSAL in large.error


def test_a_commands_endless_reply_is_its_failure(tmp_path):
    assert REFUSAL in run(system_in(tmp_path, command="yes", version="1", timeout_s=10))[0].error


def test_a_command_may_log_more_than_it_may_reply(tmp_path):
    code = "import sys; sys.stderr.write('a line of the log\\n' * 600_000); sys.exit('the cause')"
    [output] = run(system_in(tmp_path, command=[sys.executable, "-c", code], version="1"))
    assert output.error == "exit status 1: a line of the log a line of the log the cause"


def test_a_functions_huge_reply_is_its_failure(tmp_path):
    files = {"app.py": "def reply(item): return 'more ' * 2_000_000"}
    assert REFUSAL in run(system_in(tmp_path, files, python="app:reply", version="1"))[0].error

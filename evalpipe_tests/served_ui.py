"""`evalpipe ui` in a process group of its own, and the requests that its pages make."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

REPOSITORY = {"repositoryLocationName": "evalpipe", "repositoryName": "__repository__"}
LAUNCH_BACKFILL = """mutation($wanted: LaunchBackfillParams!) {
    launchPartitionBackfill(backfillParams: $wanted) { __typename ... on PythonError { message } } }"""
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(found, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(1)
    return result


class ServedUi:
    def __init__(self, folder, python=sys.executable):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.log = folder.root.parent / "ui.log"
        command = [python, "-m", "evalpipe", "-C", str(folder.root), "ui", "--port", str(self.port)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return self.query("{ version }")

    def query(self, text, **variables):
        body = json.dumps({"query": text, "variables": variables}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/graphql", body, {"content-type": "application/json"}
        )
        with _DIRECT.open(request, timeout=60) as response:
            reply = json.load(response)
        assert "errors" not in reply, reply
        return reply["data"]

    def asset(self, name, fields):
        return self.query(
            f'{{ assetNodeOrError(assetKey: {{path: ["{name}"]}}) {{ ... on AssetNode {{ {fields} }} }} }}'
        )["assetNodeOrError"]

    def stop(self):
        """As Ctrl-C does. The result is the exit status, once no process of the group is left."""
        os.killpg(self.process.pid, signal.SIGINT)
        status = self.process.wait(120)
        eventually(lambda: not self._members(), 60)
        return status

    def _members(self):
        listed = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True).stdout
        rows = (line.split() for line in listed.splitlines())
        return [state for group, state in rows if int(group) == self.process.pid and not state.startswith("Z")]

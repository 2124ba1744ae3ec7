"""An HTTP relay on loopback in front of a local server. It counts requests, and can fail as a network does."""

import http.client
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evalpipe_tests.services import LOOPBACK

LOST = 0


class Relay:
    def __init__(self, port, delay_s=0.0):
        self.requests = []
        self.refuse = lambda method, path: None
        """A status to answer with, in place of passing the request on."""
        self.alter = lambda method, path, status: status
        """The status to pass back, or LOST to hang up after the server has done the work."""
        relay = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def pass_on(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                relay.requests.append((self.command, self.path))
                time.sleep(delay_s)
                if status := relay.refuse(self.command, self.path):
                    return self.answer(status)
                server = http.client.HTTPConnection(LOOPBACK, port, timeout=30)
                server.request(self.command, self.path, body, dict(self.headers))
                response = server.getresponse()
                content = response.read()
                server.close()
                status = relay.alter(self.command, self.path, response.status)
                if status == LOST:
                    self.close_connection = True
                    return None
                return (
                    self.answer(status, response.getheaders(), content)
                    if status == response.status
                    else self.answer(status)
                )

            def answer(self, status, headers=(), content=b""):
                self.send_response_only(status)
                kept = {name.title(): value for name, value in headers if name.lower() != "transfer-encoding"}
                for name, value in ({"Content-Length": len(content)} | kept).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = pass_on

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = 64
        self._server.server_bind()
        self._server.server_activate()
        self.endpoint = f"http://{LOOPBACK}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

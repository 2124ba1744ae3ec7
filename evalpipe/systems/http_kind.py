"""A system behind a URL. Requests are built as structures, so no input can add a field or a path."""

import json
import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import orjson

from evalpipe.calls.error_texts import MODERATED, is_moderation
from evalpipe.calls.failures import Failed, Throttled, Transient, excerpt
from evalpipe.calls.headers import credentials_in, sent_headers
from evalpipe.calls.model import Bill
from evalpipe.calls.pacer import RESUME
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets, map_text, public, secrets_in, variables
from evalpipe.calls.web import EVALUATION_HEADER, Response, Web, parse_url
from evalpipe.config.base import expand
from evalpipe.errors import EvalpipeError, either
from evalpipe.store.workspace import Workspace
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.replies import from_fields, from_text
from evalpipe.systems.system import System
from evalpipe.systems.templates import Template, variables_of
from evalpipe.systems.view import for_a_system, view_of
from evalpipe.systems.view_type import View
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

_URL_SYNTAX = "%/:?#[]@!$&'()*+,;="
_ABSENT = object()


class HttpKind(Kind):
    def __init__(self, workspace: Workspace, system: System) -> None:
        super().__init__(workspace, system)
        assert self.config.http is not None
        self._http = self.config.http
        self._items: dict[str, Item] = {}

    def request(self, item: Item) -> View:
        # The real request may hold a secret, which must not enter the journal's key.
        self._items[item.item_id] = item = for_a_system(self.workspace, item)
        return view_of(item)

    def prepare(self, run: Run) -> tuple[Answerer, Secrets]:
        where = f"{self.where}.http"
        headers, secrets = sent_headers(self._http.headers, f"{where}.headers"), self._secrets()
        given = {name.lower() for name in headers}
        ours = {"Content-Type": "application/json", **EVALUATION_HEADER}
        headers |= {name: value for name, value in ours.items() if name.lower() not in given}
        requests = self._requests(where)
        web = Web(run.connections, self.config.timeout_s)

        async def send(item_id: str) -> Response:
            url, body = requests[item_id]
            response = await web.request(self._http.method, url, headers, body)
            self._check(response, secrets)
            return response

        async def answer(_item: Item, item: View, _: Bill) -> Output:
            try:
                response = await run.pacer.attempt(lambda: send(item["id"]), retry_timeouts=True)
            except Transient as failure:
                # The service is what is being released, so a fault that outlasts the retries counts against it.
                raise Failed(str(failure)) from None
            return replace(self._read(response.text), latency_ms=response.latency_ms)

        return answer, secrets

    def _requests(self, where: str) -> dict[str, tuple[Any, bytes | None]]:
        """Build every request before any is sent, so that a fault in a template leaves nothing half done."""
        address = Template(expand(self._http.url, f"{where}.url"), f"{where}.url", url=True)
        templates: dict[str, Template] = {}

        def fill(source: str, values: dict[str, Any]) -> Any:
            if source not in templates:
                templates[source] = Template(expand(source, f"{where}.body"), f"{where}.body")
            return templates[source].value(values)

        def build(item: Item) -> tuple[Any, bytes | None]:
            values = variables_of(self.workspace, item)
            url = parse_url(quote(address.text(values), safe=_URL_SYNTAX), encoded=True)
            if url is None:
                shown = public(self._http.url, where)
                raise EvalpipeError(f'{where}.url: "{shown}" is not a URL. Write it like http://localhost:8000/draft.')
            if self._http.body is not None:
                return url, orjson.dumps(map_text(self._http.body, lambda source: fill(source, values)))
            return url, None if self._http.method.upper() == "GET" else orjson.dumps(view_of(item))

        return {item_id: build(item) for item_id, item in self._items.items()}

    def _secrets(self) -> Secrets:
        in_headers = credentials_in(self._http.headers, f"{self.where}.http.headers")
        return Secrets([*secrets_in(self._http.url), *secrets_in(json.dumps(self._http.body)), *in_headers])

    def _check(self, response: Response, secrets: Secrets) -> None:
        status = response.status
        if status < 300:
            return
        if status == 403 and is_moderation(response.text):
            raise Failed(MODERATED)
        # Credentials are no part of the system's id, so an error stored for a wrong token would outlive the right one.
        if status in (401, 403):
            named = variables(" ".join([self._http.url, *self._http.headers.values()]))
            raise EvalpipeError(
                f"{self.where}: its URL refuses our credentials (HTTP {status}). "
                f"Check {either(named, 'and') if named else 'its headers'}. {RESUME}"
            )
        if status < 400:
            raise EvalpipeError(
                f"{self.where}: its URL redirects (HTTP {status}), and headers are not sent on to another address. "
                "Set url to the final one."
            )
        message = f"HTTP {status} {excerpt(secrets.hide(response.text))}".strip()
        if status == 429:
            raise Throttled(message, response.retry_after_s)
        raise Transient(message, response.retry_after_s) if status >= 500 or status == 408 else Failed(message)

    def _read(self, text: str) -> Output:
        if not self._http.fields:
            return from_text(text)
        try:
            reply = json.loads(text)
        except ValueError:
            raise Failed(f"the reply is not JSON: {excerpt(text)}") from None
        paths = {"output": "output", **self._http.fields}
        fields = {name: value for name, path in paths.items() if (value := _at(reply, path)) is not _ABSENT}
        if "output" not in fields and not fields.get("tool_calls"):
            raise Failed(f"the reply has no {paths['output']}: {excerpt(text)}")
        return from_fields(fields)


def _at(value: Any, path: str) -> Any:
    """Return the value at a JSON path, or `_ABSENT`.

    >>> _at({"choices": [{"text": "Hi"}]}, "choices[0].text")
    'Hi'
    """
    try:
        for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        return _ABSENT
    return value

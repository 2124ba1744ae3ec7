"""A system that is a program. The item goes to its standard input, and never near a shell."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

import orjson

from evalpipe.calls.error_texts import is_about_a_service
from evalpipe.calls.failures import Failed, excerpt
from evalpipe.calls.model import Bill
from evalpipe.calls.reply_size import ReplyTooLarge, within_limit
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets, secrets_in
from evalpipe.config.base import expand
from evalpipe.errors import EvalpipeError
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.replies import from_text
from evalpipe.systems.view_type import View
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

_LAST_LINES = 3
_STACK_LINES = 60
_CHUNK_BYTES = 65_536


class CommandKind(Kind):
    def prepare(self, run: Run) -> tuple[Answerer, Secrets]:
        written = self.config.command_words
        words = [expand(word, f"{self.where}.command") for word in written]

        async def answer(_item: Item, item: View, _: Bill) -> Output:
            return await run.pacer.attempt(lambda: self._run(words, orjson.dumps(item) + b"\n"))

        return answer, Secrets(secret for word in written for secret in secrets_in(word))

    async def _run(self, words: list[str], stdin: bytes) -> Output:
        started = perf_counter()
        try:
            # In a session of its own, our Ctrl-C cannot pass for its failure, and a timeout ends its children too.
            process = await asyncio.create_subprocess_exec(
                *words, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=self.workspace.root, start_new_session=True
            )
        except OSError as error:
            raise EvalpipeError(
                f'{self.where}: "{self.config.command_words[0]}" cannot be run: {error.strerror}. '
                "Name a program on the PATH, or an executable file in the project's folder as ./name."
            ) from None
        try:
            stdout, stderr = await _communicate(process, stdin)
        except (asyncio.CancelledError, ReplyTooLarge):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            # A descendant that has left the group may hold the pipes open.
            with suppress(TimeoutError):
                await asyncio.wait_for(_drained(process), 1)
            raise
        latency_ms = (perf_counter() - started) * 1000
        if process.returncode:
            raise Failed(f"exit status {process.returncode}: {_last_words(stdout, stderr)}".removesuffix(": "))
        text = stdout.decode("utf-8-sig", "replace").removesuffix("\n").removesuffix("\r")
        return replace(from_text(text), latency_ms=latency_ms)


def _last_words(stdout: bytes, stderr: bytes) -> str:
    """Return the end of standard error, after the line that tells of a service's fault if that is elsewhere.

    Node prints a stack below its error, and some programs print theirs on standard output. Python ends with its own.
    """
    printed, errors = (stream[-_CHUNK_BYTES:].decode(errors="replace").strip() for stream in (stdout, stderr))
    ending = excerpt(" ".join(errors.splitlines()[-_LAST_LINES:]))
    if is_about_a_service(ending) or "Traceback (most recent call last)" in errors:
        return ending
    lines = errors.splitlines()[-_STACK_LINES:] or printed.splitlines()[-_LAST_LINES:]
    fault = next(filter(is_about_a_service, map(excerpt, reversed(lines))), "")
    return f"{fault} {ending}".strip()


async def _communicate(process: Process, stdin: bytes) -> tuple[bytes, bytes]:
    """Wait for the program to end.

    Return its standard output, within the size limit, and the end of its standard error.
    """
    assert process.stdin and process.stdout and process.stderr  # noqa: PT018
    # The pipe is written in the background, and closed once the program has read it all or has ended.
    process.stdin.write(stdin)
    process.stdin.close()
    reading_errors = asyncio.create_task(_end_of(process.stderr))
    try:
        stdout = b"".join([chunk async for chunk in within_limit(_chunks(process.stdout))])
        await process.wait()
        return stdout, await reading_errors
    finally:
        reading_errors.cancel()
        await asyncio.wait([reading_errors])


async def _drained(process: Process) -> None:
    """Wait for a killed program. It does not count as ended while its pipes hold anything unread."""
    await asyncio.gather(*(_end_of(pipe) for pipe in (process.stdout, process.stderr) if pipe), process.wait())


async def _end_of(stream: asyncio.StreamReader) -> bytes:
    end = b""
    async for chunk in _chunks(stream):
        end += chunk
        if len(end) > _CHUNK_BYTES:
            # It is cut between words, since half of a key or an address could no longer be found and replaced.
            end = b"".join(end[-_CHUNK_BYTES:].split(maxsplit=1)[1:])
    return end


async def _chunks(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while chunk := await stream.read(_CHUNK_BYTES):
        yield chunk

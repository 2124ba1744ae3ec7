"""The limit on a reply's size. Reading stops at the limit, so a reply without an end fills neither memory nor store."""

from collections.abc import AsyncIterable, AsyncIterator

from evalpipe.calls.failures import Failed

MAX_REPLY_BYTES = 8_000_000


class ReplyTooLarge(Failed):
    def __init__(self) -> None:
        super().__init__(
            f"the reply is larger than {MAX_REPLY_BYTES // 1_000_000} MB, the most that evalpipe reads. "
            "Look for a loop or a stream that never ends"
        )


async def within_limit(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Pass the chunks on, and raise ReplyTooLarge as soon as they add up to more than the limit."""
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise ReplyTooLarge
        yield chunk

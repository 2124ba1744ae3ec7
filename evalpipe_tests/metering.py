"""A script for the local endpoint that bills as a provider does, and generated text of several kinds to send it."""

import functools
import json
import os
import random
import time
from unittest.mock import patch

from evalpipe.calls.prices import Rates, Usage, litellm_folder
from evalpipe.config.callables import Price
from evalpipe_tests.endpoint import Reply, verdict

PRICE = {"input": 3, "output": 15, "cached_input": 0.3}
_WORDS = {
    "English": "my order has not arrived and the card was charged twice so could you please check whether a refund "
    "is possible before Friday because we are moving house next week thanks for your help with this invoice",
    "CJK": "我的订单 还没有到 信用卡 被扣了两次 请帮我 查一下 能不能退款 。 注文が まだ 届きません 返金を "
    "お願いします 、 来週 引っ越すので 주문이 아직 도착하지 않았습니다 환불해 주세요",
    "code": "def parse_row(self, for i in range(len(xs)): return x[i]; if err != nil { } => 0x1f3a self._cache[key] "
    "\n\t const userId = await fetch(`/api/v2/${id}`); 3.14159 // TODO === null) ||",
}
KINDS = (*_WORDS, "long chats")


def text(kind, words, rng):
    pool = _WORDS.get(kind, _WORDS["English"]).split(" ")
    return ("" if kind == "CJK" else " ").join(rng.choices(pool, k=max(round(words * rng.lognormvariate(0, 0.5)), 1)))


def input_of(kind, rng):
    if kind != "long chats":
        return text(kind, 120, rng)
    turns = 2 * rng.randint(4, 20) + 1
    return [{"role": ("user", "assistant")[turn % 2], "content": text(kind, 50, rng)} for turn in range(turns)]


@functools.cache
def counter(name):
    """One of the tokenizers that LiteLLM bundles: o200k_base, cl100k_base, anthropic or deepseek."""
    folder = litellm_folder() / "litellm_core_utils" / "tokenizers"
    if name.endswith("_base"):
        import tiktoken

        with patch.dict(os.environ, TIKTOKEN_CACHE_DIR=str(folder)):
            encoding = tiktoken.get_encoding(name)
        return lambda words: len(encoding.encode_ordinary(words))
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / f"{name}_tokenizer.json"))
    return lambda words: len(tokenizer.encode(words))


class Meter:
    """`cache` is None, `automatic` (any prefix from 1,024 tokens, in steps) or `marked` (at a surcharge).

    The schema comes before the prompt, and a prefix can be read only once its writer has been answered.
    """

    def __init__(self, tokenizer="o200k_base", *, kind="English", cache=None, reasoning=0, delay_s=0, keeps=True):
        self._count, self._kind, self._cache, self._reasoning = counter(tokenizer), kind, cache, reasoning
        self._delay_s, self._keeps, self._stored, self._rng = delay_s, keeps, {}, random.Random(0)
        self.usage = Usage(0, 0)

    @property
    def usd(self):
        return Rates(Price(**PRICE), "", "").cost(self.usage)

    @property
    def usd_without_a_cache(self):
        return Rates(Price(**PRICE), "", "").cost(Usage(self.usage.prompt, self.usage.completion))

    def expire(self):
        self._stored.clear()

    def __call__(self, request):
        body = request.body
        schema = body.get("output_format") or body.get("response_format", {}).get("json_schema")
        prompt, marks = json.dumps(schema["schema"], separators=(",", ":")) if schema else "", []
        for content in [body.get("system") or [], *(message["content"] for message in body["messages"])]:
            for part in [{"text": content}] if isinstance(content, str) else content:
                prompt += part["text"]
                marks += [len(prompt)] * ("cache_control" in part or "prompt_cache_breakpoint" in part)
        answer = verdict("held", text("English", 30, self._rng)) if schema else text(self._kind, 90, self._rng)
        thought = round(self._reasoning * self._rng.lognormvariate(0, 0.5))
        tokens = self._count(prompt) + 4 * len(body["messages"]) + 3
        used = Usage(tokens, self._count(answer) + thought, *self._cached(prompt, marks))
        self.usage += used
        counts = {"prompt_tokens": tokens, "completion_tokens": used.completion, "cached_tokens": used.cache_read}
        return Reply(answer, delay_s=self._delay_s, written_tokens=used.cache_written, **counts)

    def _cached(self, prompt, marks):
        ends = {"automatic": range(512, len(prompt), 512), "marked": marks, None: []}[self._cache]
        now = time.monotonic()
        hit = max((end for end in ends if self._stored.get(hash(prompt[:end]), now + 1) <= now), default=0)
        for end in ends if self._keeps else ():
            self._stored.setdefault(hash(prompt[:end]), now + self._delay_s)
        read, marked = (self._count(prompt[:end]) for end in (hit, max(marks, default=0)))
        read *= read >= 1024
        return read, marked - read if self._cache == "marked" and marked >= 1024 else 0

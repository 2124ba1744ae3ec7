"""How much of a provider's limit a judge uses, and how many of its requests are refused, against a real server.

Each run takes about a minute. A quota with headers holds a minute's worth, and a bare one two seconds'.
"""

import os
import random
import time

from evalpipe_tests.benchmarks.measuring import Figure, scaled, scratch
from evalpipe_tests.calling import cases, judge, judge_in
from evalpipe_tests.endpoint import Endpoint, Reply, verdict
from evalpipe_tests.quotas import Quota

REQUESTS, TOKENS, CAP = 3000, 2_500_000, 16


class Limited:
    def __init__(self, quota):
        self.quota, self.refused, self.busy_s, self._rng, self._ends = quota, 0, 0, random.Random(0), []

    def __call__(self, request):
        self.began = getattr(self, "began", request.at)
        self._ends = [end for end in self._ends if end > time.monotonic()]
        accepted, headers = len(self._ends) < CAP, {}
        if self.quota:
            accepted, headers = self.quota.take(request.at - self.began, int(self._rng.lognormvariate(6.5, 0.7)))
        if not accepted:
            self.refused += 1
            return Reply(status=429, headers=headers)
        delay_s = 0.3 * self._rng.lognormvariate(0, 0.4)
        self._ends.append(request.at + delay_s)
        self.busy_s, self.seconds = self.busy_s + delay_s, request.at - self.began
        return Reply(verdict("held"), headers=headers, delay_s=delay_s)

    @property
    def used(self):
        return self.quota.used / self.quota.offered(self.seconds) if self.quota else self.busy_s / CAP / self.seconds


def measure():
    os.environ["LOCAL_KEY"] = "local"
    limits = {
        "requests, bare 429": Quota(REQUESTS, span_s=2),
        "tokens, bare 429": Quota(TOKENS, "tokens", span_s=2),
        "requests, OpenAI's headers": Quota(REQUESTS / 2, headers="openai"),
        "tokens, OpenAI's headers": Quota(TOKENS / 2, "tokens", headers="openai"),
        # Smaller, so that the quota and not LiteLLM's own time is the limit.
        "tokens, Anthropic's headers": Quota(TOKENS / 10, "tokens", headers="anthropic"),
        f"{CAP} at a time, bare 429": None,
    }
    figures = []
    for what, quota in limits.items():
        with scratch() as folder, Endpoint(limited := Limited(quota)) as endpoint:
            model, calls = {"model": "openai/any", "api_base": endpoint.openai}, 3000
            if quota and quota.headers == "anthropic":
                model, calls = {"model": "anthropic/claude-sonnet-4-5", "api_base": endpoint.url}, 600
            judge(judge_in(folder.root, **model, api_key_env="LOCAL_KEY", concurrency=32), cases(scaled(calls)))
        figures.append(Figure(f"{what}: limit used", 100 * limited.used, "%", at_least=90))
        figures.append(Figure(f"{what}: refused", 100 * limited.refused / len(endpoint.requests), "%", at_most=2))
    return figures

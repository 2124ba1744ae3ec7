"""How far `--dry-run` is from the bill, and how much of a judge's prompts a cache serves. The text is generated."""

import os
import random

from evalpipe_tests import drafter
from evalpipe_tests.benchmarks.measuring import Figure, scaled, scratch
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.metering import KINDS, PRICE, Meter, input_of, text

RUBRIC = {f"d{number}": drafter.TONE | {"question": f"Is rule {number} kept?"} for number in range(4)}


def frozen(folder, kind, system, judge, **more):
    rng, count = random.Random(0), scaled(100)
    rows = [{"id": f"r{n}", "input": input_of(kind, rng), "output": text(kind, 90, rng)} for n in range(count)]
    systems = {name: system | {"version": name} for name in ("v1", "v2")}
    task_set = {"size": count, "sealed_fraction": 0}
    drafter.write(folder, rows, task_set=task_set, rubric=RUBRIC, systems=systems, judges={"j1": judge}, **more)
    folder.json("freeze")


def forecast_errors(kind, tokenizer, reasoning):
    """In percent, for scoring a first system and then, once the provider's cache has expired, another."""
    meter = Meter(tokenizer, kind=kind, cache="automatic", reasoning=reasoning)
    with scratch() as folder, Endpoint(meter) as endpoint:
        model = {"model": "openai/gpt-4o-mini", "api_base": endpoint.openai, "price": PRICE}
        frozen(folder, kind, model, model)
        for name in ("v1", "v2"):
            meter.expire()
            foreseen, before = folder.json("score", name, "--dry-run")["cost_usd"], meter.usd
            folder.json("score", name)
            yield 100 * abs(foreseen / (meter.usd - before) - 1)


def cached(kind, model, cache):
    """The share of a gate's prompt tokens that came from the cache, and of its judge's bill that this saved."""
    os.environ["LOCAL_KEY"] = "local"
    with scratch() as folder, Endpoint(meter := Meter(cache=cache, delay_s=0.05)) as endpoint:
        base = endpoint.openai if model.startswith("openai") else endpoint.url
        judge = {"model": model, "api_base": base, "price": PRICE, "api_key_env": "LOCAL_KEY", "concurrency": 32}
        frozen(folder, kind, {"python": "brief:reply"}, judge)
        folder.write("brief.py", "def reply(item):\n    return 'We are looking into it for you. ' * 12\n")
        folder.json("gate", "v1")
    return 100 * meter.usage.cache_read / meter.usage.prompt, 100 * (1 - meter.usd / meter.usd_without_a_cache)


def measure():
    figures = []
    runs = [(kind, "o200k_base", 0) for kind in KINDS] + [(kind, "anthropic", 0) for kind in KINDS]
    for kind, tokenizer, reasoning in [*runs, ("English", "o200k_base", 500)]:
        what = f"`--dry-run` error: {kind}, {tokenizer} tokenizer{', reasoning' if reasoning else ''}"
        for run, error in zip(("first", "later"), forecast_errors(kind, tokenizer, reasoning), strict=True):
            figures.append(Figure(f"{what}, {run} run", error, "%", at_most=20))
    for kind, model, cache in [
        ("English", "anthropic/claude-sonnet-4-5", "marked"),
        ("long chats", "anthropic/claude-sonnet-4-5", "marked"),
        ("long chats", "openai/gpt-4o-mini", "automatic"),
    ]:
        share, saved = cached(kind, model, cache)
        figures.append(Figure(f"prompt tokens from the cache: {kind}, {model}", share, "%"))
        figures.append(Figure(f"judge's bill saved: {kind}, {model}", saved, "%", at_least=0))
    return figures

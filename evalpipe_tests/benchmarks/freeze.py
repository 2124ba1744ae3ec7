"""`freeze` on a new project, from generated logs to a frozen set, beside pandas reading and sampling the same logs.

Method: the lines are nested, of about 1.35 kB, in files of 100,000. Sessions have 4 requests, a fifth of the inputs are
repeats, and there are 24 strata. pandas only reads and samples: it checks no line, finds no duplicate and pseudonymises
nothing. It is timed in each of the three ways of reading that its docs give. The pyarrow engine is the quickest. It
reads these logs, but not a lone surrogate, nor `content` that is text in one message and a list in another.
"""

import json
import random

from evalpipe.store.engine import connect
from evalpipe_tests.benchmarks import peers
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch

SETTINGS = {
    "logs": {
        "path": "logs",
        "fields": {
            "id": "request_id",
            "session": "session_id",
            "system": "request.model",
            "input": "request.messages",
            "output": "response.text",
            "context": "retrieved",
            "input_tokens": "usage.input_tokens",
            "output_tokens": "usage.output_tokens",
        },
        "attributes": {"intent": "meta.intent", "language": "meta.language"},
    },
    "task_set": {"size": 1000, "strata": ["intent", "language"]},
}
_LINES_A_FILE = 100_000
_WORDS = """
    the order arrived late and I would like a refund for my parcel please check when it will be delivered we have sent
    your new invoice by mail thank you can change address within days of purchase café größe "express" isn't
"""
_PANDAS = {"whole": "pandas", "in_chunks": "pandas in chunks", "with_pyarrow": "pandas with engine='pyarrow'"}


def measure():
    count = scaled(1_000_000)
    with scratch() as folder:
        ours = _freeze(folder, count)
        yield Figure(f"{count:,} lines to a frozen set", ours.seconds, "s")
        yield Figure(f"{count:,} lines, peak memory", ours.megabytes, "MB", at_most=1000)
        for way, name in _PANDAS.items():
            theirs = peers.script("pandas_sampling", folder.root / "logs", SETTINGS["task_set"]["size"], way)
            assert int(theirs.out.split()[0]) == count
            yield Figure(name, theirs.seconds, "s")
            yield Figure(f"{name}, peak memory", theirs.megabytes, "MB")
            target = 0.5 if way == "with_pyarrow" else 2
            yield Figure(f"speed against {name}", theirs.seconds / ours.seconds, "times", at_least=target)
    with scratch() as folder:
        tenfold = _freeze(folder, 10 * count)
        yield Figure(f"{10 * count:,} lines, against a tenth", tenfold.seconds / ours.seconds, "times", at_most=10)
        yield Figure(f"{10 * count:,} lines, peak memory", tenfold.megabytes, "MB", at_most=2000)
        write_logs(folder, 10 * count, 10 * count + count // 10)
        for command in ("ingest", "rotate"):
            cost = evalpipe(folder, command)
            yield Figure(f"then {command}, with {count // 10:,} more", cost.seconds, "s")
            yield Figure(f"then {command}, peak memory", cost.megabytes, "MB", at_most=2000)


def _freeze(folder, count):
    folder.configure(**SETTINGS)
    write_logs(folder, 0, count)
    cost = evalpipe(folder, "freeze", "--json")
    frozen = json.loads(cost.out)
    assert frozen["requests"] == count
    assert frozen["items"] > 0.9 * SETTINGS["task_set"]["size"]
    return cost


def write_logs(folder, start, stop):
    (folder.root / "logs").mkdir(exist_ok=True)
    prose = " ".join(random.Random(0).choices(_WORDS.split(), k=1000))
    with connect() as connection:
        # A child's peak memory starts from its parent's.
        connection.execute("set memory_limit = '200MB'")
        connection.execute("set variable prose = ?", [prose])
        connection.execute("""
            create macro pick(seed, count) as (hash(seed) % count)::bigint;
            create macro words(seed, usual) as
                getvariable('prose')[1 + pick(seed, 4000):][:usual // 2 + pick(seed || '.', usual)]
        """)
        for first in range(start, stop, _LINES_A_FILE):
            lines = _LINES.format(first=first, last=min(first + _LINES_A_FILE, stop))
            connection.execute(f"copy ({lines}) to '{folder.root}/logs/{first:09}.jsonl' (format json)")


_LINES = """
    select
        md5(i::varchar)::uuid as request_id,
        strftime(make_timestamp(1750000000000000 + i * 200000), '%Y-%m-%dT%H:%M:%S.%gZ') as "timestamp",
        's-' || left(md5((i // 4)::varchar), 16) as session_id,
        {{'model': 'support-v' || 1 + pick(i // 4, 2), 'temperature': 0.2, 'messages': [
            {{'role': 'system', 'content': 'You answer for the support team. Be brief, and cite the policy.'}},
            {{'role': 'user', 'content': words(question, 200) || ' Order ' || question}}
        ]}} as request,
        [{{'id': 'doc-' || pick(i || n, 900), 'score': pick(n || i, 100) / 100, 'text': words(i || n, 140)}}
            for n in ['a', 'b']] as retrieved,
        {{'text': words(i || 'reply', 230), 'finish_reason': 'stop'}} as response,
        {{'input_tokens': 100 + pick(i || 'in', 400), 'output_tokens': 20 + pick(i || 'out', 200)}} as usage,
        {{
            'intent': ['refund', 'delivery', 'billing', 'account', 'product', 'returns', 'warranty', 'legal']
                [1 + pick(question || 'a', 8) * pick(question || 'b', 100) // 90],
            'language': ['en', 'en', 'en', 'de', 'fr'][1 + pick(question || 'language', 5)]
        }} as meta,
        200 + pick(i || 'latency', 3000) as latency_ms,
        pick(i || 'cost', 1000) / 1e6 as cost_usd,
        if(pick(i || 'error', 100) = 0, 'timeout', null) as error
    from (select i, if(i % 5 = 0, pick(i, 1 + pick(-i, 5000)), 10000 + i)::varchar as question
          from range({first}, {last}) as numbers(i))
"""

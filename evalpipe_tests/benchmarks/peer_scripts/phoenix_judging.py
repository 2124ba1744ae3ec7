"""Phoenix evals under hand-written workers, which is quicker than its own executor: URL, cases file, workers."""

import asyncio
import json
import sys
from pathlib import Path

PROMPT = "{question}\n\nInput: {input}\nOutput: {output}\n\nbroken: It is rude.\nheld: It is polite."


async def main(url, file, workers):
    from phoenix.evals import LLM, create_classifier

    llm = LLM(provider="openai", model="any", base_url=url, api_key="none", initial_per_second_request_rate=1e6)
    judge = create_classifier(name="tone", prompt_template=PROMPT, llm=llm, choices={"broken": 0, "held": 1})
    cases, scores = iter(json.loads(file.read_bytes())), []

    async def work():
        for case in cases:
            scores.extend(await judge.async_evaluate(case))

    await asyncio.gather(*(work() for _ in range(workers)))
    print(sum(one.score for one in scores) / len(scores))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])))

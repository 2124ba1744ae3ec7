import random

import pytest

from evalpipe.calls.journal import JOURNAL_FILE
from evalpipe.judging.case import Case
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.judgments import estimate_judging
from evalpipe.systems.running import estimate_system
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe_tests.calling import TONE, judge, judge_in, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.metering import KINDS, PRICE, Meter, input_of, text


def generated(kind, count, dimensions=("tone",)):
    rng = random.Random(1)
    pairs = [(Item(f"i{n}", input_of(kind, rng)), Output(text(kind, 90, rng))) for n in range(count)]
    return [Case(item, output, name, "v1") for item, output in pairs for name in dimensions]


def foreseen_and_real(project, meter, chosen):
    foreseen, before = estimate_judging(project, resolve_judge(project, None), chosen), meter.usd
    judge(project, chosen)
    return foreseen, meter.usd - before


@pytest.mark.parametrize("kind", KINDS)
def test_a_first_run_is_foreseen_within_a_fifth_and_called_a_guess(tmp_path, kind):
    with Endpoint(meter := Meter()) as endpoint:
        project = judge_in(tmp_path, **model_at(endpoint, price=PRICE))
        foreseen, real = foreseen_and_real(project, meter, generated(kind, 20))
    assert (foreseen.cost_usd, foreseen.guessed) == (pytest.approx(real, rel=0.2), 20)


@pytest.mark.parametrize(("kind", "reasoning"), [("CJK", 0), ("code", 600), ("long chats", 0)])
def test_a_later_run_knows_the_model_s_tokenizer_reasoning_and_cache(tmp_path, kind, reasoning):
    chosen, rubric = generated(kind, 30, "abc"), dict.fromkeys("abc", TONE)
    with Endpoint(meter := Meter("cl100k_base", reasoning=reasoning, cache="automatic")) as endpoint:
        project = judge_in(tmp_path, None, rubric, **model_at(endpoint, price=PRICE))
        judge(project, chosen[:45])
        foreseen, real = foreseen_and_real(project, meter, chosen)
    assert (foreseen.cost_usd, foreseen.guessed) == (pytest.approx(real, rel=0.2), 0)


def test_without_the_journal_the_stored_costs_and_tokens_serve(tmp_path):
    chosen = generated("English", 80)
    with Endpoint(meter := Meter(reasoning=600)) as endpoint:
        judging = judge_in(tmp_path / "a", **model_at(endpoint, price=PRICE))
        answering = system_in(tmp_path / "b", **model_at(endpoint, price=PRICE))
        paid = [(case, one.cost_usd) for case, one in zip(chosen, judge(judging, chosen[:40]), strict=False)]
        like, items = run(answering, [case.item for case in chosen[:40]]), [case.item for case in chosen[40:]]
        for project in (judging, answering):
            (project.local / JOURNAL_FILE).unlink()
        foreseen = estimate_judging(judging, resolve_judge(judging, None), chosen[40:], paid)
        assert foreseen.cost_usd == pytest.approx(sum(one.cost_usd for one in judge(judging, chosen[40:])), rel=0.2)
        foreseen, before = estimate_system(answering, resolve_system(answering, "v1"), items, like), meter.usd
        run(answering, items)
    assert foreseen.cost_usd == pytest.approx(meter.usd - before, rel=0.2)

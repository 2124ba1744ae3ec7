"""What a fitted topic model groups together, what it calls new, and what it must not hold."""

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from evalpipe.traffic.topics.fitting import Sampled, fit
from evalpipe.traffic.topics.names import Topics
from evalpipe.traffic.topics.words import ngram_matrix
from evalpipe_tests.asking import LANGUAGES, question, unrelated
from evalpipe_tests.simulations.topic_designs import BANKING, on_banking77


def sample_of(texts):
    return [Sampled(text, text, {number}) for number, text in enumerate(texts)]


def names_for(model, texts):
    return [Topics("", model.names).name(number) for number in model.numbers(texts)]


@pytest.mark.parametrize("language", LANGUAGES)
def test_later_requests_get_their_subject_in_any_language(language):
    model = fit(sample_of(question(number, language) for number in range(150)), 3)
    later = names_for(model, [question(number, language) for number in range(300, 600)])
    for subject, words in enumerate(LANGUAGES[language][1]):
        name = max(set(later), key=later[subject::3].count)
        assert later[subject::3].count(name) >= 95
        assert any(word in name for word in words.split())
    assert names_for(model, [unrelated(1), "12345 !!", ""]) == ["new", "other", "other"]


def test_mixed_languages_get_a_topic_for_each_subject_in_each():
    asked = [(number, language) for language in LANGUAGES for number in range(90)]
    texts = [question(*one) for one in asked]
    truth = [f"{number % 3} {language}" for number, language in asked]
    assert normalized_mutual_info_score(truth, fit(sample_of(texts), 24).numbers(texts)) > 0.95


@pytest.mark.parametrize(
    ("texts", "count"),
    [
        ([], 1),
        ([question(n) for n in range(20)], 1),
        ([question(n) for n in range(70)], 2),
        ([f"question {n}" for n in range(200)], 1),
        ([str(n) for n in range(200)], 1),
        ([f"{'cancel' if n % 2 else 'upgrade'} {n}" for n in range(200)], 2),
    ],
)
def test_small_or_monotonous_logs_get_fewer_topics(texts, count):
    assert len(fit(sample_of(texts), 24).names) == count


def test_the_same_sample_gives_the_same_model():
    first, second = (fit(sample_of(map(question, range(200))), 6) for _ in range(2))
    assert first.names == second.names
    assert np.array_equal(first.weights, second.weights)


@pytest.mark.parametrize(
    ("word", "sender"),
    [("Xqzvorth", lambda n: n), ("xqzvorth", lambda n: f"one of four {n % 4}"), ("jessica", lambda n: n)],
)
def test_a_name_that_was_missed_and_a_few_people_s_word_stay_out_of_the_model(word, sender):
    texts = [f"{question(n)} {word}" if n % 3 == 0 and n < 90 else question(n) for n in range(150)]
    model = fit([Sampled(text, text, {sender(n) if word in text else n}) for n, text in enumerate(texts)], 3)
    assert word.lower() not in " ".join(model.names)
    assert not np.isin(ngram_matrix([word.lower()]).indices, model.features.ngrams).any()
    assert np.isin(ngram_matrix(["refund"]).indices, model.features.ngrams).all()


@pytest.mark.outside
@pytest.mark.skipif(not BANKING.exists(), reason="needs Banking77")
@pytest.mark.parametrize(("sentence_model", "least"), [(None, 0.55), ("default", 0.65)])
def test_topics_follow_the_intents_of_banking77(sentence_model, least):
    if sentence_model:
        pytest.importorskip("transformers")
    nmi, new = on_banking77(0, sentence_model)
    assert nmi >= least
    assert new < 0.02

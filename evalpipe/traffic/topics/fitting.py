"""Finds the topics in a sample of requests. The same sample gives the same model.

Each text is averaged with its nearest neighbours, and k-means groups the results. A linear model over runs of letters
then learns those groups, and it alone is kept. So a sentence model is needed only for the fit, and later traffic costs
the same with one and without.
"""

from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import Ridge
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from evalpipe.traffic.topics.model import Features, Floats, Integers, TopicModel
from evalpipe.traffic.topics.names import TEXTS_PER_TOPIC
from evalpipe.traffic.topics.vocabulary import FEWEST_PEOPLE, Vocabulary, topic_names
from evalpipe.traffic.topics.words import BUCKETS, ngram_matrix, word_matrix, words_of

Embed = Callable[[Sequence[str]], Floats]
_MOST_NGRAMS = 30_000
_DIMENSIONS = 100
_NEIGHBOURS = 15
_AVERAGINGS = 4
_NEW_IF_STEADY = 0.01
_ONLY_TOPIC = "general"


@dataclass(frozen=True)
class Sampled:
    text: str
    """The text as it was logged. It only shows how like a topic the requests that are not new can be."""
    cleaned: str
    """The same with its personal data taken out. The model is made of this."""
    people: Set[Hashable]
    """Those who sent it, as far as the logs tell them apart."""


def fit(sample: Sequence[Sampled], most: int, seed: int = 0, embed: Embed | None = None) -> TopicModel:
    """Find at most so many topics, the largest first. A small sample gets fewer, or a single one."""
    vocabulary = Vocabulary([request.cleaned for request in sample])
    by_words: dict[tuple[str, ...], Sampled] = {}
    for request in sample:
        first = by_words.setdefault(key := tuple(filter(vocabulary.may_learn, words_of(request.cleaned))), request)
        by_words[key] = replace(first, people=first.people | request.people)
    features = _features(list(by_words), [request.people for request in by_words.values()])
    rows = features.of(list(by_words))
    usable = np.flatnonzero(rows.sum(axis=1))
    distinct = list(by_words.values())
    distinct, rows = [distinct[at] for at in usable], rows[usable]
    if (count := min(most, len(sample) // TEXTS_PER_TOPIC, len(distinct))) < 2 or rows.shape[1] < 2:
        return TopicModel([_ONLY_TOPIC], Features(np.zeros(0, int), np.ones(1)), np.zeros((0, 1)), np.zeros((0, 1)), 0)

    texts = [request.cleaned for request in distinct]
    embedded = embed(texts) if embed else None
    # The order in which threads add up can move a text from one group to another.
    with threadpool_limits(1), config_context(working_memory=64):
        groups = _groups(rows, embedded, count, seed % 2**32)
        ridge = Ridge(alpha=0.5, fit_intercept=False, solver="sparse_cg").fit(rows, np.eye(count)[groups])
    winners = _largest_first((rows @ ridge.coef_.T).argmax(axis=1))
    weights = ridge.coef_.T[:, winners].round(5)
    numbers = (rows @ weights).argmax(axis=1)
    centres = normalize(rows.T @ np.eye(len(winners))[numbers], axis=0).round(5)
    names = topic_names(texts, [request.people for request in distinct], numbers.tolist(), vocabulary)
    model = TopicModel(names, features, weights, centres, 0)
    likeness = model.likeness([request.text for request in distinct])
    # Where all requests follow a few templates, a small change of wording must not make one new.
    least = min(np.quantile(likeness, _NEW_IF_STEADY), np.median(likeness) / 2)
    return replace(model, least_likeness=round(float(least), 5))


def _largest_first(numbers: Integers) -> Integers:
    present, sizes = np.unique(numbers, return_counts=True)
    return present[np.argsort(-sizes, kind="stable")]


def _features(texts: Sequence[Sequence[str]], people: Sequence[Set[Hashable]]) -> Features:
    has_word, words = word_matrix(texts)
    runs = ngram_matrix(words)
    sent, _ = word_matrix([list(map(str, senders)) for senders in people])
    users = np.bincount((sparse.csr_array(sent.T) @ has_word @ runs).indices, minlength=BUCKETS)
    uses = np.bincount((has_word @ runs).indices, minlength=BUCKETS)
    shared = np.flatnonzero(users >= FEWEST_PEOPLE)
    ngrams = np.sort(shared[np.argsort(-uses[shared], kind="stable")[:_MOST_NGRAMS]])
    return Features(ngrams, np.log((len(texts) + 2) / np.append(uses[ngrams], 1)).round(5))


def _groups(rows: sparse.csr_array, embedded: Floats | None, count: int, seed: int) -> Integers:
    near_in = points = normalize(rows if embedded is None else embedded)
    if embedded is None:
        reduced = TruncatedSVD(min(_DIMENSIONS, *rows.shape), random_state=seed)
        with np.errstate(invalid="ignore", divide="ignore"):
            points = normalize(reduced.fit_transform(points))
    if neighbours := min(_NEIGHBOURS, len(points) // count // 2):
        graph = kneighbors_graph(near_in, neighbours, metric="cosine")
        average = normalize(graph + graph.T + sparse.eye(len(points)), "l1")
        for _ in range(_AVERAGINGS):
            points = average @ points
    points = normalize(points).round(6)
    means = KMeans(min(count, len(np.unique(points, axis=0))), n_init=10, random_state=seed)
    return np.asarray(means.fit_predict(points))

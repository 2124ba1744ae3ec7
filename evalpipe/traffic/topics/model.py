"""A fitted model gives any text a topic. It is numbers over hashed runs of letters, and holds no text but its names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evalpipe.traffic.topics.names import NEW, UNFITTED, WORDLESS
from evalpipe.traffic.topics.words import BUCKETS, ngram_matrix, word_matrix, words_of

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_NEW, _WORDLESS = (UNFITTED.index(name) - len(UNFITTED) for name in (NEW, WORDLESS))


@dataclass(frozen=True)
class Features:
    ngrams: Integers
    """The hashes of the runs of letters that several people have used."""
    rarity: Floats
    """The inverse document frequency of each, and last that of any other run."""

    def of(self, texts: Sequence[Sequence[str]]) -> sparse.csr_array:
        """Return a row for each text's words. It has length 1 less what its unknown runs of letters take."""
        has_word, words = word_matrix(texts)
        runs = ngram_matrix(words)
        used, columns = np.unique(runs.indices, return_inverse=True)
        places = np.full(BUCKETS, -1, np.int32)
        places[self.ngrams] = np.arange(len(self.ngrams))
        weighted = runs.data * self.rarity[places[runs.indices]]
        rows = has_word @ sparse.csr_array((weighted, columns, runs.indptr), shape=(len(words), len(used)))
        lengths = np.sqrt(sparse.csr_array((rows.data**2, rows.indices, rows.indptr), shape=rows.shape).sum(axis=1))
        known = places[used][rows.indices]
        values = np.where(known < 0, 0, rows.data / np.repeat(lengths, np.diff(rows.indptr)))
        # The unknown runs go to one more column, which is then cut off.
        width = len(self.ngrams)
        padded = sparse.csr_array((values, known % (width + 1), rows.indptr), shape=(len(texts), width + 1))
        return padded[:, :width]


@dataclass(frozen=True)
class TopicModel:
    names: list[str]
    features: Features
    weights: Floats
    """A column for each topic. A text has the topic whose column gives it the highest score."""
    centres: Floats
    """A column of length 1 for each topic: the direction of its mean text."""
    least_likeness: float
    """A text whose cosine with every centre is under this fits no topic."""

    def numbers(self, texts: Sequence[str], *, at_fit: bool = False) -> list[int]:
        """Give each text the number of its topic. None of the traffic that was there `at_fit` is new."""
        words = [words_of(text) for text in texts]
        if len(self.names) == 1:
            return [0 if has_words else _WORDLESS for has_words in words]
        rows = self.features.of(words)
        likeness, numbers = (rows @ self.centres).max(axis=1), (rows @ self.weights).argmax(axis=1)
        if at_fit:
            numbers[likeness == 0] = _WORDLESS
        else:
            numbers[(likeness == 0) | (likeness < self.least_likeness)] = _NEW
        return [number if has_words else _WORDLESS for number, has_words in zip(numbers.tolist(), words, strict=True)]

    def likeness(self, texts: Sequence[str]) -> Floats:
        """Return each text's cosine with the nearest centre."""
        return np.asarray((self.features.of([words_of(text) for text in texts]) @ self.centres).max(axis=1))

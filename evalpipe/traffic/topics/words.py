"""Splits what a request asks into words, in any script, and the words into hashed runs of letters."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import regex
from scipy import sparse

BUCKETS = 2**22
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
UNSPACED_RUN = regex.compile(f"[[{_UNSPACED}]&&[\\pL\\pM]]+", regex.V1)
# A word with a digit in it is a number, a code or an id.
_WORD = regex.compile(r"(?<![\pL\pM\d])\pL[\pL\pM]*+(?!\d)")
_ARABIC_VOWELS = regex.compile("[\u0640\u064b-\u0652]")
_LONGEST_WORD = 30


def as_written(text: str) -> list[str]:
    """List the words with their capitals. In a script without spaces, each pair of neighbouring letters is a word.

    >>> as_written("Card 4x4 lost, 信用卡")
    ['Card', 'lost', '信用', '用卡']
    """
    pairs: list[str] = []
    if not text.isascii():
        text = _ARABIC_VOWELS.sub("", unicodedata.normalize("NFKC", text))
        pairs = [run[at : at + 2] for run in UNSPACED_RUN.findall(text) for at in range(max(1, len(run) - 1))]
        text = UNSPACED_RUN.sub(" ", text)
    return [word for word in _WORD.findall(text) if len(word) <= _LONGEST_WORD] + pairs


def folded(text: str) -> str:
    """Drop the capitals, in such a way that Turkish keeps one spelling too.

    >>> folded("İPTAL KAYIP") == folded("iptal kayıp")
    True
    """
    return text.casefold().replace("i̇", "i").replace("ı", "i")


def words_of(text: str) -> list[str]:
    return as_written(folded(text))


def word_matrix(texts: Sequence[Sequence[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Return which words each text has, as a row of ones, and the word of each column."""
    columns: dict[str, int] = {}
    rows = [[columns.setdefault(word, len(columns)) for word in dict.fromkeys(words)] for words in texts]
    indices = np.fromiter((column for row in rows for column in row), np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    ones = np.ones(len(indices), np.float32)
    return sparse.csr_array((ones, indices, starts), shape=(len(rows), len(columns))), list(columns)


def ngram_matrix(words: Sequence[str]) -> sparse.csr_array:
    """Return a row for each word, with its hashed runs of three to five letters. A long word weighs little more."""
    from sklearn.feature_extraction.text import HashingVectorizer

    if not words:
        return sparse.csr_array((0, BUCKETS), dtype=np.float32)
    hashing = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=(3, 5),
        lowercase=False,
        n_features=BUCKETS,
        alternate_sign=False,
        dtype=np.float32,
    )
    return sparse.csr_array(hashing.transform(words))

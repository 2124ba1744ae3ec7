"""How well fitted topics follow Banking77's intents. Run with the number of seeds, and perhaps a sentence model."""

import csv
import random
import sys
from functools import partial
from pathlib import Path

from sklearn.metrics import normalized_mutual_info_score

from evalpipe.traffic.topics.fitting import Sampled, fit
from evalpipe.traffic.topics.sentences import embed

BANKING = Path("../shared/data/banking77/queries.csv")


def on_banking77(seed, sentence_model=None):
    """Return the NMI over all queries, and the share of those outside the fit that are called new."""
    with BANKING.open(encoding="utf-8", newline="") as file:
        rows = [(row["text"], row["category"]) for row in csv.DictReader(file)]
    random.Random(seed).shuffle(rows)
    texts, intents = zip(*rows, strict=True)
    sample = [Sampled(text, text, {number}) for number, text in enumerate(texts[:5000])]
    numbers = fit(sample, 24, seed, sentence_model and partial(embed, sentence_model, Path())).numbers(texts)
    return normalized_mutual_info_score(intents, numbers), numbers[5000:].count(-1) / len(numbers[5000:])


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        print("NMI {:.3f}, new {:.1%}".format(*on_banking77(seed, *sys.argv[2:])), flush=True)

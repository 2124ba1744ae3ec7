"""Gates real classifiers of known accuracy: python -m evalpipe_tests.simulations.banking_figures CSV SEEDS

The CSV is Banking77's queries (Casanueva et al. 2020). Each query is classified by a model fitted on the other folds.
"""

import csv
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from evalpipe.gate.run.gate_requests import ask
from evalpipe_tests import gating
from evalpipe_tests.folders import Folder

CLASSIFIERS = {
    "svm": lambda: make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)),
    "svm_pairs": lambda: make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC(random_state=0)),
    "bayes": lambda: make_pipeline(TfidfVectorizer(), MultinomialNB()),
}
COMPARISONS = [("svm_pairs", "svm"), ("svm", "svm_pairs"), ("svm", "bayes"), ("bayes", "svm")]


def write_project(folder, queries):
    """Write the logs and each classifier's predictions, and return their accuracies on all the rows."""
    with Path(queries).open(newline="") as file:
        texts, intents = zip(*((row["text"], row["category"]) for row in csv.DictReader(file)), strict=True)
    rows = enumerate(zip(texts, intents, strict=True))
    folder.write("logs.jsonl", [{"id": f"q{n}", "input": text, "reference": intent} for n, (text, intent) in rows])
    folder.write("scoring.py", "def correct(item, output):\n    return float(output == item.reference)\n")
    accuracies = {}
    for name, make in CLASSIFIERS.items():
        predicted = cross_val_predict(make(), texts, np.array(intents), cv=5)
        folder.write(f"{name}.jsonl", [{"id": f"q{n}", "output": str(intent)} for n, intent in enumerate(predicted)])
        accuracies[name] = float(np.mean(predicted == np.array(intents)))
    folder.configure(
        logs="logs.jsonl",
        rubric={"correct": {"question": "Is the intent right?", "python": "scoring:correct"}},
        systems={name: {"recorded": f"{name}.jsonl"} for name in CLASSIFIERS},
    )
    return accuracies


def gates(project, root, seed):
    """Draw a set with this seed, and return each comparison's verdict on it."""
    folder = project.copy_to(root)
    folder.configure(task_set={"strata": ["input_length"], "seed": seed})
    folder.json("freeze")
    return {pair: gating.decide(ask(folder.project, *pair, None, None)) for pair in COMPARISONS}


def main(queries, seeds):
    with tempfile.TemporaryDirectory() as root:
        accuracies = write_project(project := Folder(Path(root) / "project"), queries)
        print(accuracies)
        answers = [gates(project, Path(root) / str(seed), seed) for seed in range(seeds)]
    print("| Candidate | Baseline | True change | Verdicts | Pairs | The bound is true |\n|---|---|---|---|---|---|")
    for candidate, baseline in COMPARISONS:
        change, given = accuracies[candidate] - accuracies[baseline], [each[candidate, baseline] for each in answers]
        verdicts = Counter("proven" if answer["proven"] else answer["verdict"] for answer in given)
        pairs = np.mean([answer["cells"][0]["items"] for answer in given])
        held = sum(answer["cells"][0]["bound"] >= -change for answer in given)
        print(f"| {candidate} | {baseline} | {change:+.3f} | {dict(verdicts)} | {pairs:.0f} | {held} of {seeds} |")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

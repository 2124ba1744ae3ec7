"""A small generated project with raters who do exactly as they are told."""

import csv

from evalpipe_tests import drafter

REWORDED = drafter.TONE | {"question": "Is every sentence polite?"}
JUDGES = """
def lazy(item, output, dimension):
    return "held"

def impressed(item, output, dimension):
    return "held" if len(output) > 200 else label(item, output, dimension)

def picky(item, output, dimension):
    return "broken" if output.startswith("good reply") and output.endswith("0") else label(item, output, dimension)
"""


def right(number):
    return "broken" if number % 3 == 0 else "held"


def write(folder, requests=120):
    """Of the requests, 100 are in the set. A third of the logged replies are bad."""
    rows = [
        row | {"output": f"{'good' if right(number) == 'held' else 'bad'} old reply {number} <{number}>"}
        for number, row in enumerate(drafter.requests(requests))
    ]
    judges = {name: {"python": f"app:{name}"} for name in ("label", "lazy", "impressed", "picky")}
    drafter.write(folder, rows, judges=judges, gate={"judge": "label"})
    folder.write("app.py", drafter.APP + JUDGES)
    return folder


def table(numbers=range(60), wrong=(), extra=""):
    """Raters a and b on the logged outputs. b gives the other label to those in `wrong`."""
    other = {"held": "broken", "broken": "held"}
    rows = [f"r{n},a,{right(n)}\nr{n},b,{other[right(n)] if n in wrong else right(n)}\n" for n in numbers]
    return "id,rater,tone\n" + "".join(rows) + extra


def rows_of(folder, path):
    with (folder.root / path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(folder, path, label=lambda row: "held" if row["output"].startswith("good") else "broken"):
    rows = [row | {"tone": label(row)} for row in rows_of(folder, path)]
    with (folder.root / path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)

"""A small generated project whose systems and judge do exactly as their names say."""

APP = """
def good(item):
    return f"good reply to {item.input}"

def also_good(item):
    return f"good answer to {item.input}"

def uneven(item):
    return ("bad" if item.language == "en" and int(item.input.split()[-1]) % 3 == 0 else "good") + f" to {item.input}"

def bad_in_turkish(item):
    return ("bad" if item.language == "tr" and int(item.input.split()[-1]) % 5 < 4 else "good") + f" at {item.input}"

def raises(item):
    print("noise from the application")
    raise ValueError("no draft")

def label(item, output, dimension):
    return "held" if output.startswith("good") else "broken"
"""
TONE = {"question": "Is the tone kept?", "anchors": {"broken": "It is rude.", "held": "It is polite."}}
SYSTEMS = ("good", "also_good", "uneven", "bad_in_turkish", "raises")


def requests(count=400, start=0, **more):
    return [
        {
            "id": f"r{number}",
            "input": f"question {number}",
            "output": f"good old reply {number}",
            "language": "tr" if number % 11 == 0 else "en",
            "latency_ms": 100 + number,
        }
        | more
        for number in range(start, start + count)
    ]


def write(folder, rows=None, **sections):
    folder.write("logs/first.jsonl", requests() if rows is None else rows)
    folder.write("app.py", APP)
    folder.configure(
        logs={"path": "logs/*.jsonl"},
        task_set={"size": 100, "strata": ["language"]},
        rubric={"tone": TONE},
        systems={name: {"python": f"app:{name}", "version": "1"} for name in SYSTEMS},
        judges={"j1": {"python": "app:label"}},
        gate={"require_qualified_judge": False},
    )
    folder.configure(**sections)
    return folder

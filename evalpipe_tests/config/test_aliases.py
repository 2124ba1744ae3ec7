import pytest


def chain(first, link, length):
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}" for n in range(length))]
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("logs: a.csv\nchecks: &all [*all]", "line 2: the alias *all is inside"),
        ("gate: &gate {<<: *gate}", "line 1: the alias *gate is inside"),
        (chain("[x]", "[*, *, *, *, *, *, *, *, *]", 30), "line 6: with *a4, the aliases repeat"),
        (chain("{x: 1}", "{<<: [*, *]}", 40), "the aliases repeat"),
        (chain("x" * 20_000, "[*, *]", 12), "the aliases repeat"),
        (chain("[x]", "[*]", 2000), "nested more than 100 deep"),
        ("checks: " + "[" * 2000 + "]" * 2000, "nested more than 100 deep"),
        ("logs: &logs a.csv\ngate: {<<: *logs}", "line 2: << takes"),
    ],
    ids=["recursive", "merges itself", "nested", "nested merges", "long text", "long chain", "deep", "merges text"],
)
def test_aliases_that_cannot_be_written_out_are_refused_with_their_line(folder, text, words):
    folder.write("evalpipe.yaml", text)
    assert words in folder.error("freeze")


def test_ordinary_aliases_are_read(folder):
    systems = "".join(f"  v{n}: {{<<: *base, model: m{n}}}\n" for n in range(200))
    folder.write("evalpipe.yaml", f"systems:\n  base: &base {{model: m, prompt: p.txt}}\n{systems}")
    last = folder.project.config.systems["v199"]
    assert (last.model, last.prompt) == ("m199", "p.txt")

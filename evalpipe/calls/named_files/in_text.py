"""File names in what is not Python: a command, a script in any language, settings, a template or a compiled program."""

import re
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePath

from evalpipe.calls.named_files.names import Names, module_paths

_SHELL_SUFFIXES = (".sh", ".bash", ".zsh", ".mk")
_SHELL_FILES = ("Makefile", "makefile", "justfile", "package.json")
_PROSE_SUFFIXES = (".md", ".txt", ".rst", ".html", ".j2", ".jinja", ".jinja2", ".csv", ".tsv", ".jsonl")
_RUNNERS = {
    "make": ["Makefile", "makefile"],
    "just": ["justfile"],
    "go": ["**/*.go"],
    "cargo": ["Cargo.toml", "src"],
    **{runner: ["package.json"] for runner in ("npm", "pnpm", "yarn", "bun")},
}
"""The programs that run a project's code without being given a file."""

_PATH = r"(?:[\w./*-]|\$\{\w+\})+"
_WORD = re.compile(_PATH)
_WHOLE_VALUE = re.compile(r"""["'`]([\w ./*-]{1,200})["'`](?!\s*:)|[:=][ \t]*([\w-]+)[ \t]*$|\bcd +([\w-]+)""", re.M)
_MODULE = re.compile(r"(?:-m|\bimport|\bfrom) +([\w.]+)")
_ASSIGNMENT = re.compile(rf"""\b(\w+) ?= ?(?:[\w.]+\(\w+, *)?["']?({_PATH})""")
_REDIRECTION = re.compile(rf"""(?:(?<![=-])>>?|\btee(?: +-a)? ) *["']?({_PATH})""")
_WRITING_CALL = re.compile(
    rf"""(?:(?:append|write)File\w*|createWriteStream|\bFile\.write|\bos\.Create)\((?:[\w.]+\(\w+, *)?["'`]?({_PATH})"""
    rf"""|open\w*\(["']({_PATH})["'], *["'][wa]""",
    re.IGNORECASE,
)
_COMPUTED_READ = re.compile(r"""\bcat +"?[$*`]|\b(readFile\w*|File\.read)\( *(?!process\.stdin)[a-z_`]""", re.I)
_VARIABLE = re.compile(r"""\$[{(]?(\w+)|\b(?:get|lookup)?env(?:iron|::var|\.fetch|\.get)?[.\[(]["']?(\w+)""", re.I)
_UNPACKED_VARIABLES = re.compile(r"\{([^{}]*)\}\s*=\s*process\.env")
_SUFFIX_IN_A_BINARY = re.compile(rb"\.(?:md|txt|jsonl?|ya?ml|toml|csv|j2|tmpl|html|xml|sql|db)")
_PATH_AT_THE_END = re.compile(rb"[\w./-]*\Z")


@lru_cache(maxsize=4096)
def names_in_text(file_name: str, text: str) -> Names:
    """Prose names a file only in full. A program or its settings may also name a folder, a pattern or a module."""
    suffix = PurePath(file_name).suffix
    if suffix in _PROSE_SUFFIXES:
        words = (word.strip("*").rstrip(".") for word in _WORD.findall(text))
        return Names(frozenset(word for word in words if "*" not in word and PurePath(word).suffix))
    if suffix in _SHELL_SUFFIXES or file_name in _SHELL_FILES or re.match(r"#!.*sh\b", text):
        return names_in_shell(text)
    return _names_in_program(text, [])


def names_in_shell(script: str) -> Names:
    """
    >>> names = names_in_shell('LOG=calls.txt; cat "prompts/$1.md" >> $LOG')
    >>> sorted(names.mentioned - names.written), sorted(names.written)
    (['prompts/${1}.md'], ['calls.txt'])
    """
    script = re.sub(r"\$(\w+)", r"${\1}", script)
    variables = Names(variables=_variables_in(script))
    values = dict(_ASSIGNMENT.findall(script))
    script = re.sub(r"\$\{(\w+)\}", lambda variable: values.get(variable[1], variable[0]), script)
    return _names_in_program(script, _REDIRECTION.findall(script)) | variables


def names_in_command(words: list[str]) -> Names:
    """An argument may be a file, a folder, or a script of its own, as after `sh -c`."""
    names = Names(frozenset(_RUNNERS.get(PurePath(words[0]).name, ())))
    for before, word in pairwise(words):
        if before != "-m":
            names |= Names(frozenset([word.rpartition("=")[2]])) | names_in_shell(word)
    return names


def names_in_binary(content: bytes) -> Names:
    """A compiler may store strings end to end, so each text that ends in a known suffix may be a name."""
    names = set[str]()
    for suffix in _SUFFIX_IN_A_BINARY.finditer(content):
        if stem := _PATH_AT_THE_END.search(content[max(suffix.start() - 80, 0) : suffix.start()]):
            names.update((stem[0][start:] + suffix[0]).decode() for start in range(len(stem[0])))
    return Names(frozenset(names))


def _names_in_program(text: str, redirected: list[str]) -> Names:
    mentioned = {word for word in _WORD.findall(text) if re.search(r"[./$]", word)}
    mentioned |= {value for groups in _WHOLE_VALUE.findall(text) for value in groups if value}
    # JavaScript and others leave the suffix out of an import.
    mentioned |= {f"{word}.*" for word in mentioned if word.startswith(("./", "../")) and not PurePath(word).suffix}
    mentioned |= {path for module in _MODULE.findall(text) for path in module_paths(module)}
    mentioned |= {".env"} if "dotenv" in text else set()
    values = dict(_ASSIGNMENT.findall(text))
    targets = [*redirected, *(target for groups in _WRITING_CALL.findall(text) for target in groups if target)]
    written = frozenset(values.get(target, target) for target in targets)
    return Names(frozenset(mentioned), written, bool(_COMPUTED_READ.search(text)), _variables_in(text))


def _variables_in(text: str) -> frozenset[str]:
    unpacked = re.findall(r"\w+", " ".join(_UNPACKED_VARIABLES.findall(text)))
    return frozenset([*unpacked, *(in_shell or in_code for in_shell, in_code in _VARIABLE.findall(text))])

"""File names in Python source: every text that could be a path, and those among them that the code writes to."""

import ast
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise

from evalpipe.calls.imports import parsed
from evalpipe.calls.named_files.in_text import names_in_command, names_in_shell
from evalpipe.calls.named_files.names import Names, module_paths
from evalpipe.calls.named_files.python_paths import Bindings, assignments, called, parts_of, paths_of
from evalpipe.calls.named_files.python_reach import reachable_nodes
from evalpipe.calls.named_files.python_variables import loads_dotenv, variables_in

_FUNCTION = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_TAKES_A_KEY = ("get", "pop", "setdefault", "getLogger", "startswith", "endswith")
_RUNS_A_COMMAND = re.compile(r"run|system|[pP]open|(check_)?call|(check_|get)output|split|create_subprocess_shell")
_WRITES_ITS_OWNER = ("write_text", "write_bytes", "touch")
_WRITES_ITS_ARGUMENT = re.compile(r"\w*FileHandler|(to|write)_(csv|json|ndjson|parquet|pickle)|Cache|FileLock")
_PROMPT_FILE = re.compile(r"\.(md|j2|jinja2?|ya?ml|toml)$|prompt", re.IGNORECASE)
_CHANGES_A_DATABASE = re.compile(rb"\b(insert|replace)(\s+or\s+\w+)?\s+into\b|\bupdate\s+\w+\s+set\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Scope:
    """A module or a function, without the functions inside it."""

    owner: ast.AST
    nodes: list[ast.AST]
    bindings: Bindings
    changes_a_database: bool


@lru_cache(maxsize=64)
def names_in_python(sources: tuple[tuple[str, bytes], ...], entry: str = "", *, as_script: bool = True) -> Names:
    """Each source is a file's name and its bytes. They are read together, since one may use another's constants.

    `entry` is the function that is called, and `as_script` says whether one of the files is run as a program.

    >>> code = b"LOG = 'calls.txt'\\ndef reply(item): open(LOG, 'a').write(item['input']); return open('reply.md')"
    >>> names = names_in_python((("app.py", code),))
    >>> sorted(names.mentioned - names.written), sorted(names.written)
    (['a', 'reply.md'], ['calls.txt'])
    """
    scopes = list(_scopes(sources))
    modules = [scope.owner for scope in scopes if isinstance(scope.owner, ast.Module)]
    reachable = reachable_nodes(modules, entry, as_script=as_script)
    writers = {name: places for scope in scopes for name, places in _written_parameters(scope)}
    mentioned, written, prompts = set[str](), set[str](), set[str]()
    written_in_a_run, used_in_a_run, variables = set[str](), set[str](), set(variables_in(modules))
    computed = False
    for scope in scopes:
        calls = [node for node in scope.nodes if isinstance(node, ast.Call)]
        mentioned.update(_mentioned(scope))
        for call in calls:
            started = _run_by(call, scope.bindings)
            mentioned |= started.mentioned
            variables |= started.variables
            targets = [*_targets(call, scope), *_passed_on(call, writers)]
            writes = started.written.union(*(paths_of(target, scope.bindings) for target in targets))
            written |= writes
            if call in reachable:
                written_in_a_run |= writes
                used_in_a_run.update(started.mentioned, _given_to(call, scope))
            read = [path for file in _files_read(call, scope) for path in paths_of(file, scope.bindings)]
            prompts.update(filter(_PROMPT_FILE.search, read))
            computed |= started.reads_by_computed_name or any(path.endswith("*") for path in read)
    if loads_dotenv(modules):
        mentioned.add(".env")
    # A file that is used in a run, and that only code outside the run writes, is an input like any other.
    written -= {path for path in written - written_in_a_run if any(_covers(used, path) for used in used_in_a_run)}
    # Code that can also save its prompt, say from an editor's page, is still tested with the prompt that it reads.
    return Names(frozenset(mentioned), frozenset(written - prompts), computed, frozenset(variables))


def _given_to(call: ast.Call, scope: _Scope) -> set[str]:
    """Return the paths that a call may read. One that only puts a path together reads none."""
    if parts_of(call) is not None:
        return set()
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    given = [*owner, *call.args, *(keyword.value for keyword in call.keywords)]
    return {path for node in given for path in paths_of(node, scope.bindings)}


def _covers(used: str, written: str) -> bool:
    """Return whether a name is the written file's own, its folder's, or a pattern that fits it."""
    used, written = (re.sub(r"^([*.]?/)+", "", path).rstrip("/") for path in (used, written))
    is_pattern = re.search(r"\w/|\.\w", used) and fnmatchcase(written, used.replace("[", "[[]"))
    return used == written != "*" or written.startswith(f"{used}/") or bool(is_pattern)


def _scopes(sources: tuple[tuple[str, bytes], ...]) -> Iterator[_Scope]:
    modules = [(name, source, tree) for name, source in sources if (tree := parsed(source))]
    constants = assignments([node for _, _, tree in modules for node in _own_nodes(tree)])
    attributes = assignments(
        [node for _, _, tree in modules for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.stmt)]
    )
    shared = ChainMap(constants, attributes, {f".{name}": value for name, value in constants.items()})
    for name, source, tree in modules:
        changes_a_database = bool(_CHANGES_A_DATABASE.search(source))
        waiting: list[tuple[ast.AST, Bindings]] = [(tree, shared.new_child({"__file__": ast.Constant(name)}))]
        while waiting:
            owner, outer = waiting.pop()
            nodes = _own_nodes(owner)
            bindings = outer.new_child(assignments(nodes))
            waiting += [(node, bindings) for node in nodes if isinstance(node, _FUNCTION)]
            yield _Scope(owner, nodes, bindings, changes_a_database)


def _own_nodes(owner: ast.AST) -> list[ast.AST]:
    nodes = list(ast.iter_child_nodes(owner))
    for node in nodes:
        if not isinstance(node, _FUNCTION):
            nodes.extend(ast.iter_child_nodes(node))
    return nodes


def _mentioned(scope: _Scope) -> Iterator[str]:
    """A piece of a longer path is no name of its own, and neither is a docstring or a key such as item["context"]."""
    pieces, keys = set[int](), set[int]()
    for node in scope.nodes:
        pieces.update(map(id, parts_of(node) or ()))
        match node:
            case ast.Expr(value=ast.Constant() as docstring):
                pieces.add(id(docstring))
            case ast.Subscript(slice=key) | ast.MatchValue(value=key):
                keys.add(id(key))
            case ast.Dict(keys=several) | ast.Compare(comparators=several):
                keys.update(map(id, several))
            case ast.Call(args=[key, *_]) if called(node) in _TAKES_A_KEY:
                keys.add(id(key))
    for node in scope.nodes:
        if isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Attribute) and id(node) not in pieces:
            yield from (path for path in paths_of(node, scope.bindings) - {"*"} if id(node) not in keys or "." in path)


def _run_by(call: ast.Call, bindings: Bindings) -> Names:
    """What a call names by starting a program or by importing a module or its resources."""
    names = Names()
    match call.args:
        case [ast.List(elts=words) | ast.Tuple(elts=words), *_] if words and _RUNS_A_COMMAND.fullmatch(called(call)):
            texts = [min(paths_of(word, bindings)) for word in words]
            modules = (module_paths(module) for flag, module in pairwise(texts) if flag == "-m")
            names = names_in_command(texts) | Names(frozenset().union(*modules))
        case [first, *_] if _RUNS_A_COMMAND.fullmatch(called(call)):
            for script in paths_of(first, bindings):
                names |= names_in_shell(script)
        case [first, *_] if called(call) in ("import_module", "__import__", "run_module"):
            names = Names(frozenset().union(*map(module_paths, paths_of(first, bindings))))
        case [first, *_] if called(call) in ("files", "read_text", "get_data"):
            names = Names(frozenset(path.replace(".", "/") for path in paths_of(first, bindings) if "." in path))
    return names


def _targets(call: ast.Call, scope: _Scope) -> list[ast.expr]:
    """The paths that a call of a well-known function writes to."""
    name, options = called(call), {keyword.arg: keyword.value for keyword in call.keywords}
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    if name == "open":
        # Path.open takes the mode first, and every other `open` takes it after the path.
        if _is_writing_mode(options.get("mode")):
            return call.args[:1] or owner
        modes = [place for place, argument in enumerate(call.args[:2]) if _is_writing_mode(argument)]
        return [] if not modes else call.args[:1] if modes[-1] else owner
    if name in _WRITES_ITS_OWNER:
        return owner
    if (
        name == "basicConfig"
        or _WRITES_ITS_ARGUMENT.fullmatch(name)
        or (name == "connect" and scope.changes_a_database)
    ):
        return [options["filename"]] if "filename" in options else call.args[:1]
    return []


def _files_read(call: ast.Call, scope: _Scope) -> list[ast.expr]:
    """The path that a call reads with the standard library. Another library's `open` may take a URL or bytes."""
    match call.func, call.args:
        case _ if _targets(call, scope):
            return []
        case ast.Name(id="open") | ast.Attribute(value=ast.Name(id="io" | "codecs" | "aiofiles"), attr="open"), _:
            return [file for file in call.args[:1] if not isinstance(file, ast.Constant) or file.value != 0]
        case ast.Attribute(value=file, attr="read_text" | "read_bytes"), _:
            return [file]
        case ast.Attribute(value=file, attr="open"), [] | [ast.Constant(value="r" | "rb" | "rt")]:
            return [file]
    return []


def _is_writing_mode(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and bool(re.fullmatch(r"[wax][bt+]*|r[bt]?\+[bt]?", str(node.value)))


def _written_parameters(scope: _Scope) -> Iterator[tuple[str, dict[str, int]]]:
    """For a function such as save(path, text), its name and the places of the parameters that it writes to."""
    if isinstance(scope.owner, ast.FunctionDef | ast.AsyncFunctionDef):
        parameters = [parameter.arg for parameter in scope.owner.args.args if parameter.arg not in ("self", "cls")]
        marked = scope.bindings.new_child({name: ast.Constant(f"<{name}>") for name in parameters})
        targets = [target for node in scope.nodes if isinstance(node, ast.Call) for target in _targets(node, scope)]
        paths = {path.rpartition("/")[2] for target in targets for path in paths_of(target, marked)}
        if places := {name: place for place, name in enumerate(parameters) if f"<{name}>" in paths}:
            yield scope.owner.name, places


def _passed_on(call: ast.Call, writers: dict[str, dict[str, int]]) -> list[ast.expr]:
    places = writers.get(called(call), {})
    by_place = [call.args[place] for place in places.values() if place < len(call.args)]
    return by_place + [keyword.value for keyword in call.keywords if keyword.arg in places]

"""The import order, the light start of commands, and the public surface."""

import ast
import inspect
import re

import pytest
import toys

from kit import api
from kit.__main__ import COMMANDS

LAYERS = [
    {*COMMANDS, "__main__"},
    {"cli"},
    {"api"},
    {"workflows"},
    {"reporting"},
    {"ledger"},
    {"blends"},
    {"members"},
    {"models"},
    {"embeddings"},
    {"training"},
    {"workspace"},
    {"features"},
    {"data"},
    {"core", "__init__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def imports():
    for path in (toys.ROOT / "kit").rglob("*.py"):
        part = path.relative_to(toys.ROOT / "kit").parts[0].removesuffix(".py")
        yield from ((part, name) for name in imported_by(path))


def test_imports_point_down():
    inner = {(part, name[1]) for part, name in imports() if name[0] == "kit" and name[1:] and name[1] != part}
    assert len(inner) > 30
    assert [(part, other) for part, other in inner if RANK[other] <= RANK[part]] == []


def test_the_methods_of_blending_know_no_model_and_no_file():
    used = {
        name[1]
        for path in (toys.ROOT / "kit/blends/methods").glob("*.py")
        for name in imported_by(path)
        if name[0] == "kit"
    }
    assert "core" in used
    assert not used & {"models", "members", "workspace"}


def test_no_commands_workflow_imports_anothers_but_auto():
    crossings = set()
    for path in (folder := toys.ROOT / "kit/workflows").rglob("*.py"):
        own = path.relative_to(folder).parts[0].removesuffix(".py")
        others = {name[2] for name in imported_by(path) if name[:2] == ["kit", "workflows"]} - {own}
        crossings |= {(own, other) for other in others}
    assert ("auto", "blend") in crossings
    assert {own for own, _ in crossings} == {"auto"}


def test_only_three_packages_import_torch():
    heavy = {"torch", "transformers", "accelerate", "evaluate"}
    assert {part for part, name in imports() if name[0] in heavy} == {"models", "embeddings", "training"}


def test_help_blend_and_leaderboard_never_load_torch(trained):
    script = """
import importlib, sys
from kit import api
from kit.__main__ import COMMANDS
for name in COMMANDS:
    importlib.import_module(f"kit.{name}")
api.models()
api.leaderboard()
assert not {"pandas", "sklearn", "scipy"} & set(sys.modules)
api.train("lexical", name="more", fold=0)
api.blend()
api.report()
print("torch" in sys.modules)
"""
    assert toys.finish(toys.start("-c", script)) == "False\n"


FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def documented_flags(command):
    """The whole words in the command's own rows of the table, and in the text about all commands."""
    lines = (toys.ROOT / "docs/commands.md").read_text().partition("## From Python")[0].splitlines()
    own = [line for line in lines if not line.startswith("|") or re.match(rf"\| `{command}\b", line)]
    return set(FLAG.findall("\n".join(own)))


def test_the_check_of_flags_takes_neither_a_part_of_a_word_nor_another_commands_row():
    assert "--folds" in documented_flags("prepare")
    assert not {"--fold", "--budget"} & documented_flags("prepare")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_a_function_and_documented_flags(cli, command):
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert f"example:\n  python -m kit.{command}" in out
    assert "workspace" in inspect.signature(getattr(api, command)).parameters
    assert set(FLAG.findall(out)) - documented_flags(command) == set()


KINDS = r"(Binary|Classes|Graded)"
TEST_OF_THE_KIND = re.compile(
    rf"isinstance\([^()]*(\(\))?[^()]*, \(?{KINDS}\b|target\.kind (==|!=|in|not in) |type\([\w.]*target\)"
    rf"|[=!]= {KINDS}(\.kind|\(\))|[=!]= Task\(\)\.target|kind [=!]= \"(binary|classes|graded)\"|case {KINDS}"
)


def sources_outside(*places):
    root = toys.ROOT / "kit"
    files = {path.relative_to(root).as_posix(): path for path in root.rglob("*.py")}
    return {name: path.read_text() for name, path in files.items() if not name.startswith(places)}


def test_code_asks_the_target_instead_of_testing_its_kind():
    # labels.py is where the kind is decided.
    sources = sources_outside("core/", "data/reading/labels.py")
    tests = [(name, found[0]) for name, source in sources.items() for found in TEST_OF_THE_KIND.finditer(source)]
    assert 0 < len(tests) <= 10, tests


def test_no_caller_looks_a_metric_up_by_name():
    by_name = re.compile(r"\bMETRICS\b|_metric\(\"|metric(\.name)? [=!]= \"")
    assert [name for name, source in sources_outside("core/metrics/").items() if by_name.search(source)] == []

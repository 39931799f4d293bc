"""The README and every page of the manual: their code runs, their commands exist, and their links lead somewhere.

| Block | Is |
|---|---|
| `python` | saved as a file if it starts with `# name.py`, and otherwise executed |
| `pycon` | a doctest |
| `console` | commands after `$ `, each run and followed by its standard output, in which `...` matches anything |
| `sh` | commands that need a cluster, a store or minutes. Their flags, targets and files must exist |
| `yaml` | loaded, and validated if it is a whole job |

A page's blocks run in order, in one folder that has `examples/`.
"""

import doctest
import re
import shlex
from pathlib import Path

import pytest
import yaml

from kubereduce.cli import commands
from kubereduce.cli.parsing import parse
from kubereduce.spec import load_manifest
from tests.support.cli import Shell

ROOT = Path(__file__).parents[2]
PAGES = [str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NEEDS_A_CLUSTER = ("kubectl", "helm")


class Page:
    def __init__(self, folder):
        self.shell = Shell(folder, {"KUBEREDUCE_CACHE": folder / ".cache"})
        self.names = {"__name__": "page"}

    def python(self, code):
        if file := re.match(r"# ([\w/]+\.py)\n", code):
            self.shell.write(file[1], code)
        else:
            exec(code, self.names)

    def pycon(self, code):
        examples, report = doctest.DocTestParser().get_doctest(code, self.names, f"block-{id(code)}", None, None), []
        outcome = doctest.DocTestRunner().run(examples, out=report.append, clear_globs=False)
        assert not outcome.failed, "".join(report)
        self.names.update(examples.globs)

    def console(self, code):
        for step in re.split(r"^\$ ", code.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, _, expected = step.partition("\n")
            if not command.startswith(NEEDS_A_CLUSTER):
                done = self.shell.paste(command)
                assert done.returncode == 0, f"{command}\n{done.stderr}"
                assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), done.stdout

    def sh(self, code):
        for line in code.replace("\\\n", "").splitlines():
            for command in re.split(r" (?:&&|\||>) ", line):
                check_command(shlex.split(command, comments=True))

    def yaml(self, code):
        if any(each.get("kind") == "MapReduceJob" for each in yaml.safe_load_all(code) if isinstance(each, dict)):
            load_manifest(code)


def check_command(words):
    while words and re.match(r"\w+=", words[0]):
        words.pop(0)
    for word in words:
        if re.match(r"(benchmarks|charts|crds|examples|tests)/", word):
            assert (ROOT / word.partition("::")[0]).exists(), word
    match words:
        case ["kubereduce" | ".venv/bin/kubereduce", *arguments] | ["kubectl", "mapreduce", *arguments]:
            parse(commands.ROOT, arguments)
        case ["make", *arguments]:
            targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert {word for word in arguments if "=" not in word} <= set(targets)


@pytest.mark.parametrize("name", PAGES)
def test_code_and_commands(name, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    page = Page(tmp_path)
    for language, code in BLOCK.findall((ROOT / name).read_text()):
        if language in ("python", "pycon", "console", "sh", "yaml"):
            getattr(page, language)(code)


def prose(path):
    return BLOCK.sub("", path.read_text())


def links(name):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(ROOT / name)))


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links(name):
    for link in links(name):
        file, _, anchor = link.partition("#")
        target = (ROOT / name).parent / file if file else ROOT / name
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert {name for name in PAGES if name.startswith("docs/")} <= set(links("README.md"))


@pytest.mark.parametrize("name", [name for name in PAGES if name.startswith("docs/")])
def test_a_page_opens_with_prose_and_has_an_example_before_its_tables(name):
    opening, example, _ = (ROOT / name).read_text().partition("```")
    assert example
    assert re.search(r"^# .*\n\n[^#|<\n]", opening, re.MULTILINE), "no sentence follows the title"
    assert "\n|" not in opening, "a table comes before the first example"

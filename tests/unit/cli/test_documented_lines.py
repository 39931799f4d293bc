"""Every command line that the project shows, or that 0.1.0 showed, is one that the parser takes."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import pytest

from kubereduce.cli.commands import ROOT as COMMAND
from kubereduce.cli.parsing import parse

ROOT = Path(__file__).parents[3]
SOURCES = ["*.md", "docs/*.md", "examples/*.*", "charts/**/NOTES.txt", "runtime/kubereduce/cli/commands.py"]
LINE = re.compile(rf"(?:kubereduce|kubectl mapreduce) ((?:{'|'.join(COMMAND.commands)}) [^`\n]*)")

RELEASED = {
    "run job.py --input a b c --output out": {"program": "job.py", "input": ["a", "b", "c"], "output": "out"},
    "run job.py -i a --split=0:0:1 --debug": {"split": "0:0:1", "debug": True},
    "run job.py -i a --option types=id:int,price:float": {"options": {"types": "id:int,price:float"}},
    "run job.py -i a -p k=3 --param n= --file x --file y": {"params": {"k": "3", "n": ""}, "file": ["x", "y"]},
    "run -f - --split 0:0:1 --output -": {"filename": "-", "split": "0:0:1", "output": "-"},
    "run sort --format csv --encoding cp1252 --output-format csv.gz --overwrite -q": {"output_format": "csv.gz"},
    "run sort --workers 0 --memory 1Gi --partitions 2 --split-size 64Mi": {"workers": 0, "split_size": "64Mi"},
    "run sort --max-attempts 1 --task-timeout 5 --no-speculation": {"task_timeout": 5, "speculation": False},
    "run sort --endpoint http://s --region eu --package-index http://p": {"package_index": "http://p"},
    "run --mapper 'cut -f 2' --reducer 'uniq -c' --combiner cat --key-fields 2 --partition-fields 1": {"key_fields": 2},
    "run -i a -- -job.py": {"program": "-job.py", "input": ["a"]},
    "check job.py -f job.yaml --input a --workers 2": {"program": "job.py", "filename": "job.yaml"},
    "submit -f job.yaml --name x --detach --kubeconfig k --context c -n=data": {"namespace": "data", "detach": True},
    "submit sort --image i --service-account a --secret s --scratch s3://b --upload s3://u --dry-run": {"secret": "s"},
    "submit sort --endpoint http://a --local-endpoint http://b": {"endpoint": "http://a", "local_endpoint": "http://b"},
    "follow x --endpoint http://b --quiet": {"job": "x", "local_endpoint": "http://b"},
    "logs x -f --timestamps --namespace data": {"follow": True, "namespace": "data"},
    "report": {"job": None},
    "report --local hottest -o -": {"job": "hottest", "local": True, "output": "-"},
    "gc": {"paths": None},
    "gc s3://b out/ --dry-run --assume-dead a --assume-dead b": {
        "paths": ["s3://b", "out/"],
        "assume_dead": ["a", "b"],
    },
    "tree train -i a b --label y --ignore c d --missing NA -1 -o m": {"ignore": ["c", "d"], "missing": ["NA", "-1"]},
    "tree train --label y -o m --unpruned --confidence 0.1 --min-rows 3 --max-depth 0 --local-rows 0": {"max_depth": 0},
    "tree train --label y -o m --schema s.json --overwrite": {"schema": "s.json"},
    "tree show m --rules": {"model": "m", "rules": True},
    "tree predict m --input a --output p --output-format csv": {"model": "m", "output_format": "csv"},
}


def documented():
    for path in sorted(path for pattern in SOURCES for path in ROOT.glob(pattern)):
        text = re.sub(r"\\+\n\s*", "", path.read_text())
        for found in LINE.finditer(text):
            line = re.sub(r"<\(.*\)|\{\{.*?\}\}", "WORD", found[1]).split("   ")[0]
            words = shlex.split(re.sub(r"; echo.*", "", line), comments=True)
            words = list(takewhile(lambda word: not re.match(r"\d?[|&><]", word), words))
            is_in_prose = text[found.start() - 1] == "`"
            if words[2:] or not is_in_prose:  # A sentence may only name a command, or one of its flags.
                yield pytest.param(words, id=f"{path.name}: {shlex.join(words)}")


@pytest.mark.parametrize("words", list(documented()))
def test_a_documented_line_parses(words):
    assert parse(COMMAND, words).command.name in words[:2]


def test_lines_are_found_for_every_command():
    assert {each.values[0][0] for each in documented()} == set(COMMAND.commands)


@pytest.mark.parametrize("line", RELEASED)
def test_a_released_form_keeps_its_meaning(line):
    args = parse(COMMAND, shlex.split(line))
    assert {name: getattr(args, name) for name in RELEASED[line]} == RELEASED[line]

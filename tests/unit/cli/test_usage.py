import shlex
from importlib.metadata import version

import pytest

from kubereduce.cli.parsing import COMMANDS, parse

MISTAKES = {
    "rnu wordcount": "unknown command rnu; did you mean run?",
    "-n data logs job": "the command comes first",
    "run wordcount --inptu a": "unknown flag --inptu; did you mean --input?",
    "run wordcount --over": "unknown flag --over",
    "run wordcount --split_size=1Mi": "unknown flag --split_size; did you mean --split-size?",
    "tree train --inptu a": "unknown flag --inptu; did you mean --input?",
    "run": "no PROGRAM: give a .py file",
    "run --input a.txt wordcount": "--input took wordcount as one of its paths",
    "run wordcount a.txt": "unexpected a.txt; input paths go after --input",
    "run wordcount -i a --param a=1 b=2": "unexpected b=2; each K=V needs its own flag",
    "run job.yaml": "a manifest goes after -f",
    "run -f absent.yaml": "cannot read the manifest absent.yaml: No such file",
    "run wordcuont --input a": "neither a .py file nor a built-in program (wordcount,",
    "run absent.py --input a": "cannot read the program absent.py",
    "run wordcount --input": "expected at least one argument",
    "run wordcount --input a --output ''": "the path is empty",
    "run wordcount --input - ": "standard input cannot be split or read twice",
    "run wordcount --input a --param k": "expected NAME=VALUE, not 'k'",
    "run wordcount --input a --workers -1": "expected a whole number, 0 or more, not '-1'",
    "run wordcount --input a --partitions 0": "--partitions must be 1 or more",
    "run wordcount --input a --memory lots": "'lots' is not a size",
    "run wordcount --input a --debug --workers 2": "--debug runs in-process",
    "run wordcount --input a --ca-bundle absent.pem": "cannot read absent.pem",
    "run wordcount --mapper cat": "--mapper makes a Hadoop Streaming job, which takes no PROGRAM",
    "run --reducer cat --input a": "needs --mapper",
    "logs job --kubeconfig absent": "there is no kubeconfig at absent",
}


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_is_named_and_exits_2(cli, command):
    status, out, err = cli(*shlex.split(command))
    assert (status, out) == (2, "")
    assert err.startswith("error: ")
    assert MISTAKES[command] in err


def test_input_may_be_repeated_and_take_several_paths_in_order():
    _, args = parse(["run", "wordcount", "--input", "c", "a", "-o", "out", "-i", "b", "--input=-d"])
    assert args.input == ["c", "a", "b", "-d"]


def test_a_value_may_hold_equals_signs_and_look_like_a_flag():
    _, args = parse(["run", "grep", "--param", "pattern=--a=b", "--mapper", "--x y"])
    assert (args.param, args.mapper) == ([("pattern", "--a=b")], "--x y")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_goes_to_standard_output(cli, name):
    status, out, err = cli(name, "--help")
    assert (status, err) == (0, "")
    assert out.startswith(f"usage: kubereduce {name} ")
    assert cli("help", name).out == out


def test_no_command_lists_the_commands_as_a_mistake(cli):
    assert cli() == (2, "", cli("--help").out)


def test_version(cli):
    assert cli("--version") == (0, f"kubereduce {version('kubereduce')}\n", "")

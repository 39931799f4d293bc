import shlex
from importlib.metadata import version

import pytest

from kubereduce.cli.commands import ROOT
from kubereduce.cli.parsing import parse, without

MISTAKES = {
    "rnu wordcount": "No such command 'rnu'. Did you mean 'run'?",
    "-n data logs job": "the command comes first",
    "run wordcount --inptu a": "No such option '--inptu'. Did you mean '--input'?",
    "run wordcount --over": "No such option '--over'",
    "run wordcount --split_size=1Mi": "'--split-size'",
    "tree train --inptu a": "No such option '--inptu'. Did you mean '--input'?",
    "run": "no PROGRAM: give a .py file",
    "run --input a.txt wordcount": "--input took wordcount as one of its paths",
    "run wordcount a.txt": "unexpected a.txt; input paths go after --input",
    "run wordcount -i a --param a=1 b=2": "unexpected b=2; each K=V needs its own flag",
    "explain train -i a": "neither a .py file nor a built-in program",
    "submit check -i s3://b": "neither a file nor a built-in program",
    "run job.yaml": "a manifest goes after -f",
    "run -f absent.yaml": "cannot read the manifest absent.yaml: No such file",
    "run wordcuont --input a": "neither a .py file nor a built-in program (wordcount,",
    "run absent.py --input a": "cannot read the program absent.py",
    "run wordcount --input": "--input needs a value",
    "run wordcount -i a --output --overwrite": "--output needs a value",
    "run wordcount -i a -o b --overwrite --append": "choose one of overwrite, append",
    "run wordcount -i a --laws full": "is not one of 'fail', 'warn', 'off'",
    "tree show model --rules --picture a.svg": "choose one of --rules and --picture",
    "tree train -i a -o b": "Missing option '--label'",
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
    args = parse(ROOT, ["run", "wordcount", "-qi", "c", "a", "-o", "out", "-i", "b", "--input=-d"])
    assert args.input == ["c", "a", "b", "-d"]


def test_a_value_may_hold_equals_signs_and_look_like_a_flag():
    args = parse(ROOT, ["run", "grep", "--param", "pattern=--a=b", "--mapper", "--x y"])
    assert (args.params, args.mapper) == ({"pattern": "--a=b"}, "--x y")
    args = parse(ROOT, shlex.split("tree train --label=a=b --missing -999 - -.5 NA -o=out -iin"))
    assert (args.label, args.missing, args.output, args.input) == ("a=b", ["-999", "-", "-.5", "NA"], "out", ["in"])


def test_a_flag_is_dropped_with_its_values_however_it_is_spelled():
    words = shlex.split("run -n data job.py -ndata --name=x -i a b --names y --input=c d -- -n z")
    assert without(words, "-n", "--name", "-i", "--input") == shlex.split("run job.py --names y d -- -n z")


@pytest.mark.parametrize("name", ROOT.commands)
def test_help_goes_to_standard_output(cli, name):
    status, out, err = cli(name, "--help")
    assert (status, err) == (0, "")
    assert out.startswith(f"Usage: kubereduce {name} ")
    assert cli("help", name).out == out


def test_no_command_lists_the_commands_as_a_mistake(cli):
    assert cli() == (2, "", cli("--help").out)


def test_version(cli):
    assert cli("--version") == (0, f"kubereduce {version('kubereduce')}\n", "")

import itertools
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

from kubereduce.base.errors import ProgramError, UsageError
from kubereduce.programs.streaming import commands
from kubereduce.programs.streaming.commands import CommandFailed, pipe_lines

MANY = [f"line {number}" for number in range(100_000)]  # Far more than a pipe holds.


def through(command, lines=()):
    return [line for chunk in pipe_lines(command, lines, {}) for line in chunk]


def wait_until_gone(pid):
    deadline = time.monotonic() + 30
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, f"process {pid} outlived its task"
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        pass


@pytest.mark.parametrize("command", ["cat", "tee /dev/stderr", "sort -k2 -n"])
def test_no_pattern_of_reading_and_writing_deadlocks(command):
    assert through(command, MANY) == MANY


def test_a_command_may_write_much_before_it_reads():
    assert through("seq 100000; cat", MANY) == [*map(str, range(1, 100_001)), *MANY]


def test_input_is_read_only_as_fast_as_output_is_taken():
    numbers = itertools.count()
    output = pipe_lines("cat", map(str, numbers), {})
    assert next(output)[0] == "0"
    output.close()
    assert next(numbers) < 200_000


PYTHON_CAT = f"{sys.executable} -S -c 'for line in open(0): print(line, end=str())'"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("grep absent | wc -l", ["0"]),
        ("cat | grep absent", []),
        ("grep absent | grep other | sort", []),
        ("egrep absent 2>/dev/null | cat", []),
        ("zgrep absent | cat", []),
        ("LC_ALL=C grep absent | cat", []),
        ("env LC_ALL=C grep absent | cat", []),
        (f"{shutil.which('grep')} absent | cat", []),
        ("echo starting >&2; grep absent | cat", []),
        ("grep absent | cat && echo done", ["done"]),
        ("grep absent | cat; true | cat; echo done", ["done"]),
        ("(grep absent | cat)", []),
        ("{ echo title; grep absent; } | cat", ["title"]),
        ("pick() { grep absent; }; pick | cat", []),
        ("set -eu; grep absent | cat; echo done", ["done"]),
        ("bash -c 'grep absent | cat'", []),
        ("grep absent || test $? = 1", []),
        ('cat | grep absent || [ "$?" -eq 1 ]', []),
        ("cat | grep absent; echo $? '$?'", ["1 $?"]),
        ("if cat | grep -q absent; then echo yes; else echo no; fi", ["no"]),
        ("if cat | grep -q line; then echo yes; else echo no; fi", ["yes"]),
        ("if echo a | cmp -s - /dev/null; then echo same; else echo differs; fi", ["differs"]),
        ("{ false || true; } | cat; n=$(expr 1 - 1); echo $n $#", ["0 0"]),
        ("head -n 2 | while read -r _ n; do echo $n | tr 01 ab; done", ["a", "b"]),
        ("cat <<END | tr a b\na\nEND", ["b"]),
        ("cat | head -n 1 # one", MANY[:1]),
        ("yes | head -n 1; echo done", ["y", "done"]),
        ("cat | sed 1q", MANY[:1]),
        ("cat | awk '{ print; exit }'", MANY[:1]),
        ("cat | grep -m1 line", MANY[:1]),
        ("cat | { true; cat >/dev/null; }", []),
        ("(cat | cat) | head -n 1", MANY[:1]),
        ("set -o pipefail; cat | head -n 1", MANY[:1]),
        (f"cat | {PYTHON_CAT} | head -n 1", MANY[:1]),
    ],
)
def test_a_pipeline_may_find_nothing_or_stop_early(command, expected):
    assert through(command, MANY) == expected


@pytest.mark.parametrize(
    "place",
    [
        "{}",
        "{}; echo done",
        "{}; true | cat",
        "true && {}",
        "grep absent | cat; {}",
        "({})",
        "({}); echo done",
        "({}; true) | cat",
        "{{ {}; }} 2>/dev/null | cat",
        "echo $({})",
        "f() {{ {}; }}; f | cat",
        "for n in 1 2; do {}; done; true",
        "trap true EXIT; {}",
        "IFS=,; {}",
        "{}; exit 0",
        "{}; exec true",
        "bash -c '{}'",
    ],
)
def test_a_silent_failure_of_any_stage_is_seen_wherever_the_pipeline_stands(place):
    for pipeline in ("false | cat", "grep absent | false | cat", "echo | false", "false | grep absent | head -n 1"):
        with pytest.raises(CommandFailed, match="status 1"):
            through(place.format(pipeline))


@pytest.mark.parametrize("command", ["false | cat && echo done", "false | cat || true", "if false | cat; then :; fi"])
def test_a_test_of_the_last_stage_excuses_no_other(command):
    with pytest.raises(CommandFailed, match=r"a stage of .* status 1"):
        through(command)


def test_without_bash_a_pipeline_is_refused_and_a_plain_command_runs(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert through("grep -E 'a|b' || true", ["a", "c"]) == ["a"]
    with pytest.raises(UsageError, match="install bash"):
        through("cat | cat")


def test_a_command_may_stop_early_and_the_input_is_still_read():
    lines = iter(MANY)
    assert through("head -n 2", lines) == MANY[:2]
    assert next(lines, None) is None


def test_lines_end_as_in_hadoop():
    assert through(r"printf 'a\r\nb\rc\n\nd\fe'") == ["a", "b", "c", "", "d\fe"]


def test_long_lines_and_characters_survive_chunk_boundaries():
    lines = ["x" + "é€😀" * 100_000, "", "end"]
    assert through("cat", lines) == lines


def test_output_that_is_not_utf8_is_refused():
    with pytest.raises(ProgramError, match=r"not UTF-8: b'caf\\xe9"):
        through(r"printf 'caf\351 au lait\n'")


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(commands, "_MAX_LINE_LENGTH", 100_000)
    with pytest.raises(ProgramError, match="a line of over 100,000 characters"):
        through("cat /dev/zero")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cat; echo 'out of cheese' >&2; exit 3", "exited with status 3.*out of cheese"),
        ("{ cat; echo crashed >&2; exit 1; } | sort", "exited with status 1.*crashed"),
        ("exit 2 | cat", "exited with status 2"),
        ("sh -c 'kill -9 $$' | cat", "was killed by signal 9"),
        ("cat | false", "exited with status 1"),
        ("awk 'NR == 5 {exit 1} 1' | cut -c1", "exited with status 1"),
        ("sh -c 'kill -9 $$' | grep 1 | sort", "was killed by signal 9"),
        ("grep '\\(' | cat", "exited with status 2"),
        ("env false | grep absent | cat", "exited with status 1"),
        ("set -eo pipefail; grep absent | cat; echo unreached", "exited with status 1"),
        ("grep absent", r"exited with status 1.*add `\| cat`"),
        ("sh -c 'kill -9 $$'; echo done", "was killed by signal 9"),
        ("sh -c 'kill -PIPE $$' | sort", "was killed by signal 13.*stops early on purpose"),
        ("{ echo 'socket: Broken pipe' >&2; exit 1; } | sort", "exited with status 1"),
        ("cat | sh -c 'exit 213'", "exited with status 213"),
        ("cat |", "exited with status 2"),
        ("no-such-command", "exited with status 127.*not found"),
        ("kill -s KILL $$", "was killed by signal 9"),
    ],
)
def test_a_failure_gives_its_status_and_last_words(command, message):
    with pytest.raises(CommandFailed, match=message):
        through(command, MANY)


def test_a_background_process_neither_holds_up_nor_outlives_the_task():
    (pid,) = through("sleep 600 >/dev/null & echo $!")
    wait_until_gone(int(pid))


def test_closing_the_output_kills_the_command():
    output = pipe_lines("sleep 600 & echo $!; wait", [], {})
    (pid,) = next(output)
    output.close()
    wait_until_gone(int(pid))


def test_an_error_in_the_input_kills_the_command():
    def lines():
        yield from MANY
        raise KeyError("upstream")

    output = pipe_lines("sleep 600 & echo $!; cat", lines(), {})
    pid = next(output)[0]
    with pytest.raises(KeyError, match="upstream"):
        list(output)
    wait_until_gone(int(pid))


def test_killing_the_worker_kills_the_command():
    script = """
from kubereduce.programs.streaming.commands import pipe_lines
for chunk in pipe_lines("sleep 600 & echo $!; wait", [], {}):
    print(*chunk, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as worker:
        pid = int(worker.stdout.readline())
        worker.kill()
    wait_until_gone(pid)


def test_a_script_in_the_working_folder_runs_by_name(tmp_path, monkeypatch):
    (tmp_path / "shout").write_text("#!/bin/sh\ntr a-z A-Z\n")
    os.chmod(tmp_path / "shout", 0o755)
    monkeypatch.chdir(tmp_path)
    assert through("shout", ["hey"]) == ["HEY"]

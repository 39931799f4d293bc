from collections import Counter
from pathlib import Path

import pytest

import kubereduce as kr
from kubereduce.base import context
from kubereduce.programs import streaming
from kubereduce.programs.streaming import commands

SUM = r"""awk -F '\t' '{ n[$1] += $2 } END { for (key in n) print key "\t" n[key] }'"""


@pytest.fixture
def stream(tmp_path):
    """Run a streaming job on some files, and give its result and the lines of each part."""

    def run(program, texts, **settings):
        (tmp_path / "in").mkdir()
        for name, text in texts.items():
            (tmp_path / "in" / name).write_bytes(text.encode())
        done = kr.run(program, tmp_path / "in", tmp_path / "out", **{"workers": 0, **settings})
        return done, [Path(file).read_text().split("\n")[:-1] for file in done.files]

    return run


def flat(parts):
    return [line for part in parts for line in part]


@pytest.mark.parametrize("combiner", [None, SUM])
def test_word_count(stream, settings, combiner):
    text = "b a é\nc a\n\na b\n" * 2
    program = kr.Streaming(r"""awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'""", SUM, combiner)
    _, parts = stream(program, {"words.txt": text}, **settings)
    assert sorted(flat(parts)) == sorted(f"{word}\t{count}" for word, count in Counter(text.split()).items())


def test_a_map_only_job_passes_bare_lines_through_unchanged(stream, settings):
    lines = ["z", "a\tb\tc", "trailing\t", "\tleading", "", r'back\slash,"quote"']
    _, parts = stream(kr.Streaming("cat", key_fields=2), {"table.csv": "\r\n".join(lines)}, **settings)
    assert flat(parts) == lines


def test_a_reducer_reads_lines_sorted_bytewise_by_key_and_then_in_input_order(stream, settings):
    lines = ["b\t2", "10", "9\tx", "B\t1", "😀\t1", "\uffff\t1", "b\t1", "a b\t1", "a\x01\t1", "a\t9", "b"]
    _, parts = stream(kr.Streaming("cat", "cat"), {"in": "\n".join(lines)}, **{**settings, "partitions": 1})
    assert parts == [sorted(lines, key=lambda line: line.split("\t")[0].encode())]


@pytest.mark.parametrize("count", [0, 300_000])
def test_one_reducer_reads_all_lines_by_default(stream, count):
    _, parts = stream(kr.Streaming("cat", "wc -l"), {"in": "".join(f"{number}\n" for number in range(count))})
    assert [[int(line) for line in part] for part in parts] == [[count]]


@pytest.mark.parametrize(("reducer", "partitions"), [("NONE", None), ("NONE", 3), ("wc -l", 0)])
def test_without_reduce_tasks_nothing_is_sorted_or_combined(stream, reducer, partitions):
    _, parts = stream(kr.Streaming("cat", reducer, "uniq"), {"in": "b\t1\nb\t1\na\n"}, partitions=partitions)
    assert flat(parts) == ["b\t1", "b\t1", "a"]


def test_only_a_streaming_job_can_do_without_reduce_tasks(stream):
    with pytest.raises(kr.UsageError, match="partitions must be 1 or more"):
        stream("wordcount", {"in": "a\n"}, partitions=0)


def test_a_stage_that_fails_silently_leaves_no_output(stream, tmp_path):
    with pytest.raises(kr.JobFailed, match=r"a stage of .* status 1"):
        stream(kr.Streaming("awk 'NR == 2 {exit 1} 1' | cut -c1"), {"in": "a\nb\n"}, max_attempts=1)
    assert not list(tmp_path.glob("out/*"))


def test_key_fields_sort_and_partition_fields_group(stream):
    lines = [f"{user}\t{time}\tpage" for time in "312" for user in "abcdefgh"]
    program = kr.Streaming("cat", "cat", key_fields=2, partition_fields=1)
    _, parts = stream(program, {"in": "\n".join(lines)}, partitions=3, split_size=50)
    assert sorted(flat(parts)) == sorted(lines)
    assert all(part == sorted(part) for part in parts)
    users = [{line[0] for line in part} for part in parts if part]
    assert len(users) > 1
    assert sum(map(len, users)) == 8


def test_a_mapper_knows_its_file_even_when_files_share_a_task(stream):
    mapper = r"""awk '{ n = split(ENVIRON["mapreduce_map_input_file"], path, "/"); print path[n] "\t" $0 }'"""
    _, parts = stream(kr.Streaming(mapper), {"a": "1\n2\n", "b $(x)": "3\n"})
    assert flat(parts) == ["a\t1", "a\t2", "b $(x)\t3"]


def test_counters_are_counted_and_other_errors_are_passed_on(stream, capfd):
    mapper = """awk '{ print "reporter:counter:lines,seen,2" > "/dev/stderr"; print }'; echo hello >&2"""
    done, parts = stream(kr.Streaming(mapper, "wc -l"), {"in": "a\nb\nc\n"}, split_size=2, workers=2)
    assert done.counters == {"lines.seen": 6}
    assert [line.strip() for line in flat(parts)] == ["3"]
    assert "hello" in capfd.readouterr().err


def test_a_status_line_counts_as_progress():
    class Task(context.Context):
        advances = 0

        def advance(self):
            self.advances += 1

    def advances(command):
        with context.entered(task := Task()):
            list(commands.pipe_lines(command, [], {}))
        return task.advances

    assert advances("echo reporter:status:busy >&2") == advances("echo noise >&2") + 1


def test_a_failed_attempt_is_retried_and_leaves_neither_lines_nor_counts(stream, tmp_path):
    mapper = f"cat; echo reporter:counter:runs,won,1 >&2; ! mkdir {tmp_path}/tried"
    done, parts = stream(kr.Streaming(mapper), {"in": "a\n"})
    assert (parts, done.counters) == ([["a"]], {"runs.won": 1})


def test_a_non_zero_exit_fails_the_job_and_leaves_no_output(stream, tmp_path):
    with pytest.raises(kr.JobFailed, match=r"status 7.*broken"):
        stream(kr.Streaming("cat", "cat; echo broken >&2; exit 7"), {"in": "a\n"})
    assert not list(tmp_path.glob("out/*"))


def test_a_combiner_may_not_change_its_key(stream):
    with pytest.raises(kr.KubereduceError, match=r"may not change its key.*'A'"):
        stream(kr.Streaming("cat", "cat", combiner="tr a A"), {"in": "a\t1\n"})


def test_a_combiner_runs_on_bounded_sorted_runs(stream, monkeypatch):
    monkeypatch.setattr(streaming, "_COMBINER_BYTES", 200)
    _, parts = stream(kr.Streaming("cat", "uniq -c", combiner="uniq"), {"in": "a\nb\n" * 40})
    assert [line.split() for line in flat(parts)] == [["3", "a"], ["3", "b"]]


def test_a_helper_script_runs_by_name(stream, tmp_path):
    (tmp_path / "shout.sh").write_text("#!/bin/sh\ntr a-z A-Z\n")
    _, parts = stream(kr.Streaming("./shout.sh", "shout.sh"), {"in": "a\n"}, files=[tmp_path / "shout.sh"], workers=1)
    assert flat(parts) == ["A"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mapper": " "}, "mapper is empty"),
        ({"mapper": "cat", "combiner": "cat"}, "needs a reducer"),
        ({"mapper": "cat", "key_fields": 0}, "at least 1 field"),
        ({"mapper": "cat", "partition_fields": 2}, "from 1 to the key fields"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused(arguments, message):
    with pytest.raises(kr.UsageError, match=message):
        kr.Streaming(**arguments)

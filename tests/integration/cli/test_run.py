import json
import re

import pytest

COUNTS = '{"key":"a","value":1}\n{"key":"b","value":2}\n'
HEAVY = {"boto3", "botocore", "kopf", "kubernetes", "numpy", "polars", "pyarrow", "rich", "yaml"}
TWO_STREAMS = """
    import os
    import kubereduce as kr

    print("at import")

    def mapper(path, line):
        print("in a task")
        kr.count("lines")
        return [(word, 1) for word in line.split()]

    def main(job, scale: int = 1):
        print("in main")
        os.system("echo in a command")
        job.read().map(mapper).reduce_by_key(int.__add__).write()
        return {"scaled": scale * 2}
"""


def test_data_goes_to_standard_output_and_all_else_to_standard_error(folder):
    folder.write("job.py", TWO_STREAMS)
    done = folder.succeed("run", "job.py", "--input", "words.txt", "--param", "scale=21")
    assert done.stdout == COUNTS + '{"scaled":42}\n'
    assert {"at import", "in main", "in a task", "in a command"} <= set(done.stderr.splitlines())
    assert re.search(r"Succeeded in [\d.]+ s: 1 round\n  lines  2\n$", done.stderr)


def test_with_an_output_standard_output_holds_only_the_result(folder):
    folder.write("job.py", TWO_STREAMS)
    done = folder.succeed("run", "job.py", "-i", "words.txt", "-o", "out", "--workers", "0")
    assert done.stdout == '{"scaled":2}\n'
    assert "1 file written to out" in done.stderr
    assert [part.read_text() for part in folder.path.glob("out/part-*")] == [COUNTS]


def test_a_small_job_imports_nothing_heavy_and_is_silent_when_quiet(folder):
    folder.write("job.py", "import sys\ndef main(job):\n  job.read().count()\n  return list(sys.modules)")
    done = folder.succeed("run", "job.py", "-i", "words.txt", "--quiet")
    assert not HEAVY & set(json.loads(done.stdout))
    assert done.stderr == ""


def test_existing_output_and_missing_input_fail_in_one_line(folder):
    command = ["run", "wordcount", "--workers", "0", "-o", "out", "-i", "words.txt"]
    folder.succeed(*command)
    for extra, message in [([], "exists already"), (["absent.txt", "--overwrite"], "no input matches absent.txt")]:
        done = folder.run(*command, *extra)
        assert (done.returncode, done.stdout) == (1, "")
        assert re.fullmatch(f"error: .*{message}.*\n", done.stderr)
    folder.succeed(*command, "--overwrite")


def test_reading_flags_reach_the_reader(folder):
    (folder.path / "prices").write_bytes("item;price\ncafé;3\n".encode("cp1252"))
    folder.write("job.py", "def main(job): return job.read().collect()")
    flags = ["--format", "csv", "--encoding", "cp1252", "--option", "types=price:int", "--option", "delimiter=;"]
    done = folder.succeed("run", "job.py", "-i", "prices", "--workers", "0", *flags)
    assert json.loads(done.stdout) == [["prices", {"item": "café", "price": 3}]]


def test_hadoop_streaming_with_a_shipped_script(folder):
    folder.write("bin/words.sh", "#!/bin/sh\ntr ' ' '\\n'\n")
    commands = ["--mapper", "./words.sh", "--reducer", "uniq -c | awk '{print $2 \"\\t\" $1}'"]
    done = folder.succeed("run", *commands, "--file", "bin/words.sh", "--input", "words.txt")
    assert done.stdout == "a\t1\nb\t2\n"


def test_a_manifest_runs_here_with_flags_over_it(folder):
    folder.write("src/tools/__init__.py", "def shout(word): return word.upper()")
    folder.write(
        "src/job.py",
        """
        from tools import shout

        def main(job, a: int, b: int):
            job.read().map(lambda _, line: [(shout(line), a + b)]).write()
        """,
    )
    spec = ["-i", "s3://b/in", "-o", "s3://b/out", "--output-format", "text", "-p", "a=1", "-p", "b=2"]
    manifest = folder.succeed("submit", "src/job.py", *spec, "--dry-run").stdout
    done = folder.succeed("run", "-f", "-", "-i", "words.txt", "-o", "-", "-p", "b=10", input=manifest)
    assert done.stdout == "B A\t11\nB\t11\n"


def test_a_manifests_leave_to_overwrite_does_not_extend_to_another_output(folder):
    spec = {"program": {"builtin": "wordcount"}, "output": {"path": "s3://b/out", "overwrite": True}}
    folder.write(
        "job.json", json.dumps({"apiVersion": "kubereduce.dev/v1alpha1", "kind": "MapReduceJob", "spec": spec})
    )
    command = ["run", "-f", "job.json", "-i", "words.txt", "-o", "mine", "--workers", "0"]
    folder.succeed(*command)
    assert "exists already" in folder.run(*command).stderr


def test_check_prints_a_counterexample_and_exits_1(folder):
    folder.write("numbers.txt", "2\n3\n4\n")
    program = "import operator\ndef main(job): return job.read().map(lambda _, n: [(0, int(n))]).reduce(operator.{})"
    folder.write("good.py", program.format("add"))
    folder.write("bad.py", program.format("sub"))
    assert folder.succeed("check", "good.py", "-i", "numbers.txt").stdout == "No law is broken on this sample.\n"
    done = folder.run("check", "bad.py", "-i", "numbers.txt")
    assert (done.returncode, done.stderr) == (1, "")
    assert "not associative" in done.stdout


def test_check_does_not_take_a_skipped_record_for_a_broken_law(folder):
    folder.write("rows.jsonl", "1\n{\n")
    folder.write("job.py", "def main(job): job.read().write()")
    done = folder.succeed("check", "job.py", "-i", "rows.jsonl", "--option", "max_bad_records=1", "--workers", "0")
    assert done.stdout == "No law is broken on this sample.\n"
    assert "warning: " in done.stderr


def test_the_suggested_command_stops_a_debugger_on_the_record_at_fault(folder):
    name = "it's $HOME `x`.txt"
    folder.write(name, "".join(f"{number}\n" for number in range(100, 200)).replace("177", "one"))
    folder.write("my job.py", "def mapper(path, line):\n    print('saw', line)\n    yield int(line), 1\n")
    failed = folder.run("run", "my job.py", "-i", name, "-o", "out", "--split-size", "40", "--workers", "2")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert re.findall(r'File "(.*)", line (\d+)', failed.stderr) == [(str(folder.path / "my job.py"), "3")]
    assert re.search(rf"error: .*'one'.*{re.escape(name)}", failed.stderr)

    debugged = folder.paste(failed.stderr.splitlines()[-1], input="p line.upper()\nquit\n")
    assert (debugged.returncode, debugged.stdout) == (1, "")
    assert "(Pdb) 'ONE'" in debugged.stderr
    assert "saw 176" in debugged.stderr
    assert "saw 100" not in debugged.stderr
    assert not (folder.path / "out").exists()


def test_a_helper_keeps_its_own_path_in_a_traceback_and_for_a_breakpoint(folder):
    folder.write("src/tools/text.py", "def parse(line):\n    return int(line)\n")  # With no __init__.py.
    folder.write("src/job.py", "from tools.text import parse\ndef mapper(path, line):\n    yield parse(line), 1\n")
    failed = folder.run("run", "src/job.py", "-i", "words.txt")
    frames = re.findall(r'File "(.*)", line \d+, in \w+\n +(.*)', failed.stderr)
    assert frames == [
        (f"{folder.path}/src/job.py", "yield parse(line), 1"),
        (f"{folder.path}/src/tools/text.py", "return int(line)"),
    ]

    command = "python -m pdb -c 'break src/tools/text.py:2' -c continue -m kubereduce run src/job.py -i words.txt"
    assert "'B A'" in folder.paste(f"{command} --workers 0", input="p line.upper()\nquit\ny\n").stderr


def test_a_breakpoint_stops_once_under_debug_and_in_a_worker_says_what_it_needs(folder):
    folder.write("job.py", "def mapper(path, line):\n    breakpoint()\n    yield line, 1\n")
    failed = folder.run("run", "job.py", "-i", "words.txt")
    assert "a breakpoint needs --debug" in failed.stderr
    debugged = folder.paste(failed.stderr.splitlines()[-1], input="p line.upper()\nquit\ny\n")
    assert "(Pdb) 'B A'" in debugged.stderr
    assert debugged.stderr.count("mapper()\n->") == 1


@pytest.mark.parametrize("program", ["import absent", "def main(job):\n    job.pairs([]).map(5)"])
def test_a_mistake_outside_a_task_points_at_the_programs_line_alone(folder, program):
    folder.write("job.py", program)
    failed = folder.run("run", "job.py", "--workers", "0")
    assert re.findall(r"File .*\n +(.*)", failed.stderr) == [program.splitlines()[-1].strip()]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("job.read().map(lambda line: [(line, 1)]).write()", "A mapper takes (key, value)"),
        ("job.read().flatMap(str.split)", "It has aggregate, aggregate_by_key, cache,"),
        ("job.read().map(lambda path, line: [(line, 1)])", "no task ran. Datasets are lazy"),
    ],
)
def test_a_habit_from_pyspark_gets_advice_and_no_frame_of_ours(folder, body, advice):
    folder.write("job.py", f"def main(job): {body}")
    said = folder.run("run", "job.py", "-i", "words.txt", "--workers", "0").stderr
    assert advice in said
    assert set(re.findall(r'File "(.*)"', said)) <= {f"{folder.path}/job.py"}


def test_report_finds_the_latest_local_run_or_that_of_a_program(folder):
    assert "nothing has run" in folder.run("report").stderr
    folder.write("broken.py", "def main(job): raise ValueError('<b>no</b>')")
    folder.succeed("run", "wordcount", "-i", "words.txt", "--workers", "0")
    folder.run("run", "broken.py", "--workers", "0")
    assert "ValueError: &lt;b&gt;no&lt;/b&gt;" in folder.succeed("report", "-o", "-").stdout
    folder.succeed("report", "--local", "wordcount")
    assert "<h1>wordcount " in (folder.path / "wordcount-report.html").read_text()


def test_a_cache_that_cannot_be_written_does_not_fail_a_job(folder):
    done = folder.succeed("run", "wordcount", "-i", "words.txt", env={"KUBEREDUCE_CACHE": folder.path / "words.txt"})
    assert done.stdout == COUNTS

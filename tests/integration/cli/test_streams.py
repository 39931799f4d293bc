"""Standard streams and files that are not what they usually are, and errors whose advice is followed."""

import os
import signal
import sys

import pytest

COUNTS = '{"key":"a","value":1}\n{"key":"b","value":2}\n'
RUN = "kubereduce run wordcount -q"
PIPE_ERROR = "is a pipe or a device, which cannot be read twice: save it to a file first\n"


@pytest.mark.parametrize("ending", [">&-", "-o out >&-", "1< words.txt", "<&- >&-"])
def test_a_closed_standard_output_is_refused_before_any_work(folder, ending):
    done = folder.paste(f"{RUN} -i words.txt {ending}")
    assert done.returncode == 2 and not (folder.path / "out").exists()
    assert done.stderr == "error: standard output is closed to writing: to discard what is printed, use > /dev/null\n"


def test_closed_input_and_remarks_do_not_matter(folder):
    folder.write("job.py", "def mapper(path, line):\n  print(line)\n  yield line, 1")
    done = folder.paste("kubereduce run job.py -i words.txt --output-format text <&- 2>&-")
    assert (done.returncode, done.stdout) == (0, "b a\t1\nb\t1\n")


def test_a_caller_with_no_standard_streams_can_run_a_job(folder):
    folder.write("daemon.py", "import kubereduce as kr\nkr.run('wordcount', 'words.txt', 'out', workers=1)")
    assert folder.paste(f"{sys.executable} daemon.py <&- >&- 2>&-").returncode == 0
    assert "".join(part.read_text() for part in folder.path.glob("out/part-*")) == COUNTS


def test_a_reader_that_had_gone_from_the_start_is_named(folder):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as unread, folder.start(*RUN.split()[1:], "-i", "words.txt", stdout=unread) as process:
        said = process.stderr.read()
    assert said == "error: nothing could be printed, since the program that reads standard output has ended\n"
    assert process.returncode == -signal.SIGPIPE


@pytest.mark.parametrize("source", ["/dev/stdin < words.txt", "/dev/fd/5 5< words.txt"])
def test_a_redirected_file_is_read(folder, source):
    done = folder.paste(f"{RUN} -i {source}")
    assert (done.stdout, done.stderr) == (COUNTS, "")


@pytest.mark.parametrize("line", ["cat words.txt | {} -i /dev/stdin", "(rm words.txt; {} -i /dev/stdin) < words.txt"])
def test_standard_input_that_no_worker_could_open_is_refused(folder, line):
    assert folder.paste(line.format(RUN)).stderr == f"error: /dev/stdin {PIPE_ERROR}"


@pytest.mark.parametrize("flags", ["-i out", "-i words.txt -o out", "-i words.txt -o out --overwrite"])
def test_a_commit_that_is_a_pipe_is_refused(folder, flags):
    folder.write("out/part-00000-0123456789abcdef01.jsonl", COUNTS)
    os.mkfifo(folder.path / "out" / "_SUCCESS")
    done = folder.run(*RUN.split()[1:], "--workers", "0", *flags.split())
    assert done.returncode == 1
    assert done.stderr.startswith("error: ") and "out/_SUCCESS" in done.stderr and "is a pipe" in done.stderr
    assert "save it" not in done.stderr


def test_a_result_that_is_not_finite_is_printed_and_its_output_committed(folder):
    folder.write("job.py", "def main(job):\n  job.pairs([(1, 2)]).write()\n  return [float('nan'), float('inf')]")
    assert folder.succeed("run", "job.py", "-o", "out", "--workers", "0").stdout == "[NaN,Infinity]\n"
    assert (folder.path / "out" / "_SUCCESS").exists()
    assert "[NaN,Infinity]" in folder.succeed("report", "-o", "-").stdout


def test_a_built_in_programs_error_is_its_message_alone(folder):
    folder.write("edges.csv", "a,b\n")
    assert folder.run("run", "pagerank", "-qi", "edges.csv").stderr.splitlines() == [
        "map task 0 of parse_edge (pagerank.py:25), on edges.csv failed on attempt 1.",
        "error: an edge is two names with spaces or tabs between them, not 'a,b' (at edges.csv, line 1, byte 0: 'a,b')",
    ]

import os
import signal
import subprocess
import time

import psutil
import pytest

from kubereduce.launch.local import processes
from kubereduce.launch.local.hosting import HostProcess

HELD = """
    import os, time

    def mapper(path, line):
        print("holding", os.getpid(), flush=True)
        while not os.path.exists("go"):
            time.sleep(0.01)
        yield line, 1
"""


def start_held(folder, **options):
    """The command, once a task is running, and that task's process."""
    folder.write("job.py", HELD)
    process = folder.start("run", "job.py", "-i", "words.txt", "-o", "out", "--workers", "1", **options)
    holding = next(line for line in process.stderr if line.startswith("holding"))
    return process, psutil.Process(int(holding.split()[1]))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_workers_leaves_nothing_and_is_the_cause_of_death(folder, temporary, number):
    process, worker = start_held(folder, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.send_signal(number)
    out, err = process.communicate(timeout=60)  # The workers hold standard error, so its end is theirs too.
    assert (process.returncode, out) == (-number, "")
    assert err.splitlines()[-1] == "Interrupted."
    assert "Traceback" not in err
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    assert not (folder.path / "out").exists()
    assert [path for path in temporary.rglob("*") if path.is_file()] == []


def test_the_report_on_an_interrupted_job_blames_no_code(folder):
    process, _ = start_held(folder)
    process.terminate()
    process.communicate(timeout=60)
    folder.run("report")
    page = (folder.path / "job-report.html").read_text()
    assert "stopped by Ctrl-C or a signal" in page
    assert "--debug" not in page


@pytest.mark.parametrize("ending", ["finishes", "is terminated"])
def test_a_stopped_host_cannot_hang_the_exit(folder, ending):
    process, worker = start_held(folder)
    host = worker.parent()
    host.suspend()
    if ending == "finishes":
        folder.write("go", "")
    else:
        worker.suspend()
        process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == (0 if ending == "finishes" else -signal.SIGTERM)
    assert not host.is_running() and not worker.is_running()


STOPS_AT_THE_END = """
    import os, signal

    def main(job, whom):
        [(worker, host)] = job.pairs([(1, 1)]).map(lambda *_: [(os.getpid(), os.getppid())]).collect()
        for pid in {"worker": [worker], "both": [worker, host]}[whom]:
            os.kill(pid, signal.SIGSTOP)
        return "done"
"""


@pytest.mark.parametrize("whom", ["worker", "both"])
def test_processes_that_are_stopped_as_main_returns_cannot_hang_the_exit(folder, whom):
    folder.write("job.py", STOPS_AT_THE_END)
    assert folder.succeed("run", "job.py", "--workers", "1", "-p", f"whom={whom}").stdout == '"done"\n'


def test_a_host_that_will_not_end_is_killed_with_its_workers(monkeypatch):
    monkeypatch.setattr(processes, "_ENDING_SECONDS", 0)
    with subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600 & echo; wait"], stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        processes._end(HostProcess(host.pid))
        assert host.stdout.read() == b""  # The child held it too.


def test_under_nohup_a_job_outlives_its_terminal_and_can_be_reported_on_meanwhile(folder):
    process, _ = start_held(folder, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    while 'class="running"' not in folder.run("report", "-o", "-").stdout:
        assert process.poll() is None
        time.sleep(0.5)
    folder.write("go", "")
    process.communicate(timeout=60)
    assert process.returncode == 0
    assert (folder.path / "out" / "_SUCCESS").exists()


@pytest.mark.parametrize("ending", ["pairs.write()", "return pairs.collect()"])
def test_a_closed_pipe_ends_the_command_quietly(folder, temporary, ending):
    folder.write("job.py", f"def main(job):\n  pairs = job.pairs((n, 'x' * 100) for n in range(5000))\n  {ending}")
    with folder.start("run", "job.py", "--quiet", "--workers", "0") as process:
        assert process.stdout.read(1) in ("{", "[")
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == -signal.SIGPIPE
    assert [path for path in temporary.rglob("*") if path.is_file()] == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error_in_one_line(folder):
    with open("/dev/full", "w") as full, folder.start("run", "wordcount", "-qi", "words.txt", stdout=full) as process:
        assert process.stderr.read() == "error: [Errno 28] No space left on device\n"
    assert process.returncode == 1

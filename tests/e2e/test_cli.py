"""`submit`, `follow`, `logs` and `report`, typed as a user would against the real cluster."""

import html
import json
import os
import re
import signal

import pytest

from tests.e2e.harness import wait_for
from tests.e2e.harness.shell import find_tool
from tests.support.cli import Shell

SHOUTING = """
import kubereduce as kr
from tools.case import shout

def mapper(path, line):
    kr.count("lines")
    mark = open("mark.bin", "rb").read().decode("latin-1")
    return [(shout(word.removesuffix("s")) + mark, 1) for word in line.split()]

def main(job, scale: int):
    job.read().map(mapper).reduce_by_key(int.__add__).write()
    return {"z": scale * 2, "a": 1.0}
"""
FAILING = """
    import os

    def mapper(path, line):
        print("saw", line)
        if "KUBERNETES_SERVICE_HOST" in os.environ:  # Only pods can reach a gate.
            hold("map")
        yield int(line), 1
"""
TWO_ROUNDS = """import operator, time

def tokenise(path, line):
    time.sleep(0.005)
    for word in line.split():
        yield word, 1

def number(path, line):
    yield int(line.split()[1]), 1

def main(job):
    job.read().map(tokenise).reduce_by_key(operator.add).count()
    job.read().map(number).count()
"""


@pytest.fixture
def shell(sandbox, tmp_path):
    return Shell.of(sandbox, tmp_path)


def test_submit_ships_a_program_with_all_it_needs_and_prints_what_run_would(sandbox, shell):
    shell.write("job.py", SHOUTING)
    shell.write("tools/case.py", "shout = str.upper")
    shell.write("books/a.txt", "cats dog\ncat\n")
    (shell.path / "mark.bin").write_bytes(b"\xa1")

    flags = ["--file", "mark.bin", "--param", "scale=21", "--output-format", "text", "--workers", "1"]
    done = shell.succeed("submit", "job.py", "-i", "books", "--upload", sandbox.bucket.url("uploads"), *flags)
    assert done.stdout == 'CAT¡\t2\nDOG¡\t1\n{"z":42,"a":1.0}\n'
    assert re.search(r"Succeeded in .*: 1 round, \d+ S3 requests \(.* read, .* written\)\n  lines  2\n$", done.stderr)
    assert sandbox.bucket.keys("_kubereduce/_printed/") == []

    job = sandbox.job(re.search(r"Submitted (job-\w{6}) ", done.stderr)[1])
    (owner,) = sandbox.kube.get("ConfigMap", job.spec["files"])["metadata"]["ownerReferences"]
    assert owner["uid"] == job.uid
    assert '<td class="text">lines</td>' in shell.succeed("report", job.name, "-o", "-").stdout


def test_a_failed_job_explains_itself_while_it_runs_and_after_its_pods_are_gone(sandbox, shell):
    sandbox.bucket.put("in/a.txt", "seven\n")
    shell.write("job.py", sandbox.source(FAILING))
    flags = ["-i", sandbox.bucket.url("in/"), "-o", sandbox.bucket.url("out/"), "--max-attempts", "1"]
    with shell.start("submit", "job.py", "--name", "doomed", *flags) as submit:
        job = sandbox.job("doomed")
        pod = sandbox.gate("map").wait().pod
        with shell.start("logs", "doomed", "--follow") as logs:
            assert f"{pod} | saw seven\n" in iter(logs.stdout.readline, "")
            assert f"{pod} | saw seven\n" in shell.succeed("logs", "mrj/doomed").stdout
            wait_for(lambda: 'class="running"' in shell.run("report", "doomed", "-o", "-").stdout, "a running task")
            sandbox.gate("map").open()
            assert "saw seven" not in logs.communicate()[0]
        out, err = submit.communicate()
    assert (submit.returncode, logs.returncode, out) == (1, 0, "")
    assert 'File "job.py", line 7, in mapper\n    yield int(line), 1' in err
    assert re.search(r"error: ValueError: .*'seven'.*in/a\.txt", err)

    job.wait_no_pods()
    read_logs, debug = re.findall(r"^To .*:\n  (.*)$", err, re.MULTILINE)
    assert f"{pod} | saw seven\n" in shell.paste(read_logs).stdout
    assert "(Pdb) 'SEVEN'" in shell.paste(debug, input="p line.upper()\nquit\n").stderr

    # Whoever did not submit the job has no program at hand, and is given a command that fetches it.
    (shell.path / "job.py").unlink()
    shell.env["PATH"] += os.pathsep + os.path.dirname(find_tool("kubectl"))
    debug = shell.run("follow", "doomed").stderr.splitlines()[-1]
    assert "(Pdb) 'SEVEN'" in shell.paste(debug, input="p line.upper()\nquit\n").stderr


def test_a_cluster_jobs_report_and_status_speak_in_the_programs_names(sandbox, shell):
    lines = [f"the {'oops' if number == 1500 else number}" for number in range(1, 2001)]
    sandbox.bucket.put("in/a.txt", "\n".join(lines))
    shell.write("job.py", TWO_ROUNDS)
    flags = ["-i", sandbox.bucket.url("in/"), "--split-size", "4096", "--max-attempts", "1", "--workers", "1"]
    assert shell.run("submit", "job.py", "--name", "named", "-o", sandbox.bucket.url("out/"), *flags).returncode == 1
    sandbox.job("named").wait_no_pods()

    headings, row = sandbox.kubectl("get", "mrj", "named").stdout.splitlines()
    assert row[headings.index("STEP") :].startswith("number (job.py:8)")
    assert "of number (job.py:8)" in row[headings.index("MESSAGE") :]

    page = shell.succeed("report", "named", "-o", "-").stdout
    text = html.unescape(re.sub("<[^>]+>", " ", page))
    assert "Its slowest step is <mark>tokenise (job.py:3)</mark>" in page
    assert "<b>job.py:4</b>" in page
    assert re.search(r"'the' +2,000 +50\.0%", text)
    assert re.search(r"Start-up +listing[^\d]*(?!0\.00)\d", text)
    assert re.search(r"\d of \d +interrupted", text)
    assert "a.txt, line 1500, byte" in text
    assert "Nothing stands out" not in text

    shell.env["PATH"] += os.pathsep + os.path.dirname(find_tool("kubectl"))
    debug = html.unescape(re.search("under a debugger:</p><pre>(.*?)</pre>", page)[1])
    assert "(Pdb) 'THE OOPS'" in shell.paste(debug, input="p line.upper()\nquit\n").stderr


def test_ctrl_c_leaves_the_job_running_and_says_how_to_come_back(sandbox, shell):
    result = list(range(5000))  # Too large for the status.
    program = 'def main(job):\n    hold("main")\n    return list(range(5000))\n'
    manifest = sandbox.manifest(program, output=None, ttlSecondsAfterFinished=0)
    shell.write("job.json", json.dumps(manifest))
    with shell.start(
        "submit", "-f", "job.json", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as submit:
        sandbox.gate("main").wait()
        submit.send_signal(signal.SIGINT)
        _, err = submit.communicate()
    assert submit.returncode == -signal.SIGINT
    assert f" follow job -n {sandbox.namespace}\n" in err
    assert f"kubectl delete mrj job -n {sandbox.namespace}\n" in err
    assert "the job job exists already" in shell.run("submit", "-f", "job.json").stderr

    with shell.start("follow", "job") as follow:
        assert follow.stderr.readline().startswith("[")
        sandbox.gate("main").open()
        out, err = follow.communicate()
    assert follow.returncode == 0, err
    assert json.loads(out) == result


def test_detach_prints_the_name_and_following_a_job_that_is_deleted_fails(sandbox, shell):
    shell.write("job.json", json.dumps(sandbox.manifest({"builtin": "wordcount"}, suspend=True)))
    assert shell.succeed("submit", "-f", "job.json", "--name", "paused", "--detach").stdout == "paused\n"
    with shell.start("follow", "paused") as follow:
        assert "suspend" in follow.stderr.readline().lower()
        sandbox.job("paused").delete()
        _, err = follow.communicate()
    assert (follow.returncode, err.splitlines()[-1]) == (1, "error: the job paused was deleted")


def test_the_api_server_accepts_a_dry_run_and_its_own_refusals_are_passed_on(sandbox, shell):
    shell.write("job.py", "import helper\n\ndef main(job, n):\n    return n\n")
    shell.write("helper.py", "")
    flags = ["job.py", "-i", sandbox.bucket.url("in/"), "--param", "n=1e3"]
    shell.write("job.yaml", shell.succeed("submit", *flags, "--dry-run").stdout)
    assert sandbox.kube.list("MapReduceJob") == []
    sandbox.kubectl("apply", "-f", shell.path / "job.yaml")
    assert sandbox.job("job").spec["params"] == {"n": "1e3"}

    refused = shell.run("submit", *flags, "--endpoint", "minio:9000")
    assert refused.returncode == 2
    assert "write endpoint as http://host:port" in refused.stderr

"""A job's outcome reaches its user exactly, and only from the record that the job sealed."""

import hashlib

from tests.support.cli import Shell

PROGRAM = """
    import math
    import kubereduce as kr

    def main(job):
        job.pairs([(0, 0)]).map(lambda *_: kr.count("many", 2**70) or kr.count("endless", math.inf)).count()
        return {"rows": 0, "mean": math.nan}
"""


def test_numbers_that_a_status_cannot_hold_come_from_the_verified_record(sandbox, tmp_path):
    job, shell = sandbox.submit(PROGRAM, output=None), Shell.of(sandbox, tmp_path)
    status = job.wait_succeeded()
    assert (status["result"], status["omitted"]) == ({"rows": 0, "mean": "NaN"}, ["counters", "result"])
    assert status["resolved"]["protocol"] == 2
    final = sandbox.bucket.get(key := f"_kubereduce/{job.uid}/final.json")
    assert status["finalDigest"] == hashlib.sha256(final).hexdigest()

    done = shell.succeed("follow", job.name)
    assert done.stdout == '{"rows":0,"mean":NaN}\n' and f"{2**70:,}" in done.stderr

    sandbox.bucket.put(key, final.replace(b'"rows":0', b'"rows":9'))
    forged = shell.run("follow", job.name)
    assert (forged.returncode, forged.stdout) == (1, "") and "tampered with" in forged.stderr

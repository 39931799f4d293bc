"""`kubereduce gc` asks the cluster which jobs are alive."""

import subprocess

from tests.e2e.harness.words import GATED_WORDCOUNT, assert_counts, put_text
from tests.support.cli import COMMAND


def test_gc_spares_running_and_suspended_jobs_and_clears_deleted_ones(cluster, sandbox, tmp_path):
    def gc():
        settings = cluster.environment() | {"TMPDIR": str(tmp_path)}
        done = subprocess.run([*COMMAND, "gc", sandbox.bucket.url()], env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    expected = put_text(sandbox.bucket, files=1)
    sandbox.gate("map").open()
    small = {"map": {"parallelism": 1}, "reduce": {"parallelism": 1}}
    kept, deleted = (sandbox.submit(GATED_WORDCOUNT, name, **small) for name in ("kept", "deleted"))
    sandbox.gate("reduce").wait(2)
    assert "removed" not in gc()

    kept.edit(suspend=True)
    deleted.delete()
    kept.wait_phase("Suspended")
    kept.wait_no_pods()
    deleted.wait_no_pods()
    suspended = sandbox.bucket.keys(f"_kubereduce/{kept.uid}/") + sandbox.bucket.keys("out/kept/")
    assert suspended and sandbox.bucket.keys(f"_kubereduce/{deleted.uid}/") and sandbox.bucket.keys("out/deleted/")
    report = gc()
    assert "kept is Suspended" in report and "deleted was deleted" in report
    assert sandbox.bucket.keys("_kubereduce/") + sandbox.bucket.keys("out/") == suspended

    sandbox.gate("reduce").open()
    kept.edit(suspend=False)
    kept.wait_succeeded()
    kept.wait_no_pods()
    gc()
    assert sandbox.bucket.keys(f"_kubereduce/{kept.uid}/history.json")

    kept.delete()
    gc()
    assert sandbox.bucket.keys("_kubereduce/") == []
    assert_counts(kept.output(), expected)

"""`rerun` and `trigger`, against a scripted API server. tests/e2e/test_examples.py has them on a real one."""

from datetime import UTC, date, datetime

import msgspec
import pytest
import yaml

from kubereduce.base.errors import UsageError
from kubereduce.remote.triggering import times_of
from kubereduce.spec import ScheduledMapReduceJob
from kubereduce.spec.runs import build_run, run_name
from tests.support.api_server import CORE, JOBS, created, job, posted
from tests.unit.cli.conftest import cli as in_process  # noqa: F401

SCHEDULE = JOBS.replace("mapreducejobs", "scheduledmapreducejobs") + "/nightly"
NOW = datetime(2025, 6, 1, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def cli(in_process, server, folder):  # noqa: F811
    return lambda line: in_process(*line.split(), "--kubeconfig", str(folder.path / "kubeconfig"))


def finished(server, phase="Failed", owner="u1", **spec):
    old = job(phase=phase)
    old["metadata"] |= {"labels": {"team": "a", "kubereduce.dev/schedule": "s"}, "ownerReferences": [{"uid": "s"}]}
    old["spec"] |= {"output": {"path": "s3://b/out"}} | spec
    files = {"metadata": {"name": "old", "ownerReferences": [{"uid": owner}]}, "binaryData": {"a--.--b": "/w=="}}
    server.answers = {
        f"GET {JOBS}/count": [(200, old)],
        f"GET {CORE}/configmaps/old": [(200, files)],
        f"POST {JOBS}": [created(phase="Succeeded", result=7)],
        f"POST {CORE}/configmaps": [(201, {})],
    }


def schedule(active=(), **spec):
    template = {"spec": {"program": {"builtin": "grep"}, "params": {"day": "{scheduledTime-1d:%F}"}}}
    return {
        "kind": "ScheduledMapReduceJob",
        "metadata": {"name": "nightly", "namespace": "team", "uid": "s1"},
        "spec": {"schedule": "30 2 * * *", "timeZone": "Europe/Paris", "jobTemplate": template} | spec,
        "status": {"active": list(active)},
    }


def test_a_rerun_has_the_old_spec_under_the_flags_and_its_own_copy_of_the_files(cli, server):
    finished(server, files="old", params={"a": 1, "b": 2}, suspend=True)
    assert cli("rerun mrj/count -p b=3 --overwrite")[:2] == (0, "7\n")
    (new,), (files,) = posted(server), posted(server, f"{CORE}/configmaps")
    assert new["metadata"].pop("name").startswith("count-")
    marks = {"labels": {"team": "a"}, "annotations": {"kubereduce.dev/rerun-of": "count"}}
    assert new["metadata"] == {"namespace": "team", **marks}
    assert new["spec"] == {
        "program": {"builtin": "grep"},
        "params": {"a": 1, "b": "3"},
        "output": {"path": "s3://b/out", "overwrite": True},
        "files": files["metadata"]["name"],
    }
    assert files["binaryData"] == {"a--.--b": "/w=="} and files["metadata"]["name"] != "old"


def test_a_rerun_shares_the_users_own_config_map_and_never_a_folder_for_printing(cli, server):
    printed = {"path": "s3://b/_kubereduce/_printed/abc/_stdout", "format": "text"}
    finished(server, owner="another", files="old", output=printed)
    assert cli("rerun count --detach").status == 0
    (new,) = posted(server)
    assert (new["spec"]["files"], new["spec"]["output"]["format"]) == ("old", "text")
    assert new["spec"]["output"]["path"].endswith("/_stdout") and new["spec"]["output"] != printed


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ({"phase": "Mapping"}, "has not finished: it is Mapping"),
        ({"files": "lost"}, "the ConfigMap lost, which held the helper files of count, is gone"),
        ({"phase": "Succeeded", "output": {"path": "s3://b/out", "append": True}}, "once more, give --append"),
    ],
)
def test_a_rerun_that_would_go_wrong_is_refused(cli, server, old, message):
    finished(server, **old)
    assert message in cli("rerun count").err
    assert posted(server) == []


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        (None, None, ["06-01T14:00+02"]),
        (date(2025, 3, 29), date(2025, 3, 31), ["03-29T02:30+01", "03-30T03:00+02", "03-31T02:30+02"]),
        (datetime(2025, 1, 1, 2, 30), datetime(2025, 1, 2, 2, 30), ["01-01T02:30+01", "01-02T02:30+01"]),
        (datetime(2025, 1, 1, 2, 30, tzinfo=UTC), date(2025, 1, 2), ["01-02T02:30+01"]),
        (date(2025, 5, 31), None, ["05-31T02:30+02", "06-01T02:30+02"]),
        (date(2025, 6, 1), date(2030, 1, 1), ["06-01T02:30+02"]),
    ],
)
def test_the_times_are_the_schedules_own_and_both_ends_count(first, last, expected):
    times = times_of(msgspec.convert(schedule(), ScheduledMapReduceJob), first, last, NOW)
    assert [each.isoformat(timespec="minutes")[5:-3] for each in times] == expected


@pytest.mark.parametrize(("first", "message"), [(date(2025, 6, 2), "has no time"), (date(2015, 1, 1), "in parts")])
def test_a_backfill_of_nothing_or_of_too_much_is_refused(first, message):
    with pytest.raises(UsageError, match=message):
        times_of(msgspec.convert(schedule(), ScheduledMapReduceJob), first, None, NOW)


def test_a_backfill_makes_the_operators_runs_in_order_and_stops_at_a_failure(cli, server):
    outcomes = [created(phase="Succeeded"), created(phase="Failed", message="no input")]
    server.answers = {f"GET {SCHEDULE}": [(200, schedule())], f"POST {JOBS}": outcomes}
    line = "trigger smrj/nightly --from 2025-01-01 --to 2025-01-03"
    planned = list(yaml.safe_load_all(cli(f"{line} --dry-run").out))
    assert ([run["spec"]["params"]["day"][5:] for run in planned], posted(server)) == (["12-31", "01-01", "01-02"], [])

    status, _, err = cli(line)
    assert (status, [run["spec"] for run in posted(server)]) == (1, [run["spec"] for run in planned[:2]])
    assert err.endswith("run 2 of 3. To go on after it: --from 2025-01-03T02:30:00+01:00\n")
    typed, time = msgspec.convert(schedule(), ScheduledMapReduceJob), datetime.fromisoformat("2025-01-01T02:30+01:00")
    run, operators = posted(server)[0], build_run(typed, time)
    assert run["metadata"]["name"][:-6] == "nightly-20250101-0230-" != run_name(typed, time)
    assert run["metadata"] | {"name": run_name(typed, time)} == operators["metadata"] | {"namespace": "team"}


def test_runs_that_may_not_overlap_wait_their_turn(cli, server):
    server.answers = {
        f"GET {SCHEDULE}": [(200, schedule(["count"], concurrencyPolicy="Forbid"))],
        f"GET {JOBS}/count": [(200, job(phase="Mapping")), (200, job(phase="Failed"))],
        f"GET {JOBS}": [(200, {"type": "MODIFIED", "object": job(phase="Failed")})],
        f"POST {JOBS}": [created()],
    }
    assert "2 runs at once" in cli("trigger nightly --from 2025-01-01 --to 2025-01-02 --detach").err
    status, out, err = cli("trigger nightly --detach")
    assert (status, out) == (0, posted(server)[0]["metadata"]["name"] + "\n")
    assert err == "Waiting for count, since the concurrencyPolicy is Forbid\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--to 2025-01-01", "--to needs --from"), ("--from monday", "expected a date"), ("", "there is no schedule")],
)
def test_a_mistaken_trigger_says_why(cli, flags, message):
    assert message in cli(f"trigger nightly {flags}").err

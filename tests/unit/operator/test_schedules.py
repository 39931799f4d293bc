from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest
from msgspec.structs import replace

from kubereduce.spec import JobStatus, ScheduledMapReduceJob
from kubereduce.spec.runs import build_run, fill_in, run_name
from kubereduce_operator.schedules.decide import decide_schedule
from tests.support.situations import SPEC, make_job


def at(text):
    """A time on 1 March 2027, or any other written in full."""
    return datetime.fromisoformat(text if "T" in text else f"2027-03-01T{text}Z")


def schedule(last=None, name="hourly", **spec):
    resource = {
        "metadata": {"name": name, "uid": "u", "creationTimestamp": "2027-03-01T00:30:00Z"},
        "spec": {"schedule": "@hourly", "jobTemplate": {"spec": SPEC}} | spec,
        "status": {"lastScheduleTime": at(last)} if last else {},
    }
    return msgspec.convert(resource, ScheduledMapReduceJob)


def run(time, phase="Mapping"):
    job = make_job(run_name(schedule(), at(time)))
    status = JobStatus(phase, completion_time=at(time))
    return replace(job, metadata=replace(job.metadata, creation_timestamp=at(time)), status=status)


HISTORY = [run(f"0{hour}:00", "Failed" if hour < 3 else "Succeeded") for hour in range(1, 7)]
SITUATIONS = {
    "nothing runs for a time before it existed": (schedule(), [], "00:59:59", None, [], ""),
    "a run starts on the second": (schedule(), [], "01:00:00", "01:00", [], ""),
    "once": (schedule("01:00"), [], "01:00:01", None, [], ""),
    "even if the status missed it": (schedule(concurrencyPolicy="Replace"), [run("01:00")], "01:00:01", None, [], ""),
    "of many missed runs only the last": (schedule("2020-01-01T00:00Z"), [], "05:40", "05:00", [], ""),
    "within the starting deadline": (schedule(startingDeadlineSeconds=60), [], "01:01:00", "01:00", [], ""),
    "past the starting deadline": (schedule(startingDeadlineSeconds=60), [], "01:01:01", None, [], "was skipped"),
    "suspended": (schedule(suspend=True), [], "01:00", None, [], ""),
    "Allow runs side by side": (schedule("01:00"), [run("01:00")], "02:00", "02:00", [], ""),
    "Forbid waits": (schedule("01:00", concurrencyPolicy="Forbid"), [run("01:00")], "02:00", None, [], "waits for"),
    "and then starts late": (schedule(concurrencyPolicy="Forbid"), [run("01:00", "Failed")], "02:20", "02:00", [], ""),
    "Replace deletes": (schedule(concurrencyPolicy="Replace"), [run("01:00")], "02:00", "02:00", ["01:00"], ""),
    "history is trimmed, oldest first": (schedule("06:00"), HISTORY, "06:30", None, ["03:00", "01:00"], ""),
    "a time zone": (schedule(schedule="30 2 * * ?", timeZone="Europe/Paris"), [], "01:30", "01:30", [], ""),
    "an unknown time zone": (schedule(timeZone="../Mars"), [], "01:00", None, [], "is unknown"),
    "a day that never comes": (schedule(schedule="0 0 30 2 *"), [], "01:00", None, [], "names no time"),
}


@pytest.mark.parametrize(("resource", "runs", "now", "start", "deleted", "why"), SITUATIONS.values(), ids=SITUATIONS)
def test_situation(resource, runs, now, start, deleted, why):
    plan = decide_schedule(resource, runs, at(now).timestamp())
    assert plan.start == (start and at(start))
    assert [job.metadata.creation_timestamp for job in plan.delete] == list(map(at, deleted))
    assert why in plan.status.message if why else not plan.status.message


def test_status_and_the_next_wake():
    plan = decide_schedule(schedule("06:00"), [*HISTORY, run("07:00")], at("07:10").timestamp())
    status = plan.status
    assert (status.last_schedule_time, status.last_successful_time) == (at("07:00"), at("06:00"))
    assert (status.next_schedule_time, plan.wake_at) == (at("08:00"), at("08:00").timestamp())
    assert status.active == [run("07:00").metadata.name]


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
def test_a_daily_run_happens_once_on_the_days_that_the_clocks_change(day):
    resource = schedule(f"{day}T00:00+02:00", schedule="30 2 * * *", timeZone="Europe/Paris")
    starts = []
    for minute in range(0, 6 * 60, 5):
        if start := decide_schedule(resource, [], at(f"{day}T00:00+02:00").timestamp() + 60 * minute).start:
            starts.append(start)
            resource = replace(resource, status=replace(resource.status, last_schedule_time=start))
    assert len(starts) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{scheduledTime}", "2027-03-29T00:30:00+02:00"),
        ("logs/{scheduledTime:%Y/%m/%d}/*.{gz,zst}", "logs/2027/03/29/*.{gz,zst}"),
        ("{scheduledTime-1d:%d %H:%M}", "28 00:30"),
        ("{scheduledTime-24h:%d %H:%M}", "27 23:30"),  # The day before had 23 hours.
        ("{scheduledTime+90m:%H:%M}", "02:00"),
        ("{other} $$", "{other} $$"),
    ],
)
def test_placeholders(text, expected):
    time = datetime(2027, 3, 29, 0, 30, tzinfo=ZoneInfo("Europe/Paris"))
    assert fill_in({"nested": [text, 1]}, time) == {"nested": [expected, 1]}


def test_a_run_fills_in_paths_but_not_code_and_has_a_short_name():
    spec = {"program": {"inline": "'{scheduledTime}'"}, "output": {"path": "s3://data/{scheduledTime:%H}"}}
    built = build_run(schedule(name="n" * 200, jobTemplate={"spec": spec}), at("07:00"))
    assert built["spec"] == spec | {"output": {"path": "s3://data/07"}}
    assert len(built["metadata"]["name"]) <= 63

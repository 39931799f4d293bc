import pytest

from kubereduce.base.meter import Meter
from kubereduce.base.progress import Failure, Progress, Tally
from kubereduce.base.wording import format_duration
from kubereduce.cli.progress.display import Display

MIB = 1 << 20
STEP = "tokenise (job.py:12)"


def mapping(done, **fields):
    tally = Tally(10, done, running=2, step=STEP, total_bytes=100 * MIB, done_bytes=done * 10 * MIB, **fields)
    return Progress("Mapping", 1, tally)


def shown(capsys, style, timeline):
    """The lines for a job that reports each `(seconds, progress)`."""
    now = 0
    with Display(style, clock=lambda: now) as display:
        for now, progress in timeline:  # noqa: B007
            display.update(progress)
    out, err = capsys.readouterr()
    assert out == ""
    return err.splitlines()


def test_throughput_and_time_left_count_from_when_a_job_was_joined():
    meter = Meter()
    meter.read(mapping(4), now=100)
    assert meter.read(mapping(6, failed=1), now=104) == [(STEP, 0.6, "6/10 tasks, 5 MiB/s, 8.0 s left, 1 retry")]


def test_waiting_for_pods_does_not_count_against_throughput():
    meter = Meter()
    waiting = Progress("Mapping", 1, Tally(total=10, total_bytes=100 * MIB))
    meter.read(waiting, now=0)
    meter.read(waiting, now=60)
    assert meter.read(mapping(5), now=61)[0].detail == "5/10 tasks, 50 MiB/s, 1.0 s left"


def test_a_finished_batch_keeps_its_rate():
    meter = Meter()
    meter.read(mapping(0), now=0)
    assert meter.read(mapping(10), now=2) == meter.read(mapping(10), now=50)


def test_the_last_few_rounds_stay_as_full_bars():
    meter = Meter()
    for number in range(1, 10):
        (current,) = meter.read(Progress("Mapping", number, Tally(total=4, running=2, total_bytes=MIB)), now=number)
    assert current == ("round 9 map", 0, "0/4 tasks")
    assert list(meter.earlier) == [(f"round {number} map", 1, "4/4 tasks, 1 MiB/s") for number in range(3, 9)]


@pytest.mark.parametrize(
    ("seconds", "phase", "said"), [(0.5, "Failed", False), (0.5, "Succeeded", True), (1.5, "Mapping", True)]
)
def test_a_retry_is_mentioned_once_a_task_unless_the_job_fails_at_once(capsys, seconds, phase, said):
    failures = [Failure("Exception", f"boom at {attempt:#x}", "map task 0", attempt) for attempt in (1, 2)]
    timeline = [(0, Progress("Mapping", failures=failures[:1])), (seconds, Progress(phase, failures=failures))]
    assert shown(capsys, "lines", timeline) == ["map task 0 failed on attempt 1: boom at 0x1"] * said


def test_a_short_job_prints_no_progress(capsys):
    assert shown(capsys, "lines", [(0, mapping(0)), (1, mapping(9)), (1.5, Progress("Succeeded"))]) == []


def test_a_long_phase_prints_a_line_every_ten_seconds(capsys):
    assert shown(capsys, "lines", [(second, mapping(second // 2)) for second in range(20)]) == [
        "[   2 s] tokenise (job.py:12) 10%: 1/10 tasks, 5 MiB/s, 18 s left",
        "[  12 s] tokenise (job.py:12) 60%: 6/10 tasks, 5 MiB/s, 8.0 s left",
    ]


def test_many_quick_rounds_do_not_flood_a_log(capsys):
    timeline = [(number / 100, Progress("Mapping", number, Tally(total=1))) for number in range(1000)]
    assert len(shown(capsys, "lines", timeline)) == 4


def test_a_warning_is_said_once_even_when_quiet_and_cannot_steer_the_terminal(capsys):
    warned = Progress("Mapping", warnings=["bad \x1b[2J record"], failures=[Failure("Exception", "boom")])
    assert shown(capsys, "none", [(0, warned), (30, warned)]) == ["warning: bad \\x1b[2J record"]


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.123, "0.12 s"), (9.9, "9.9 s"), (59.7, "1 min 0 s"), (3725, "1 h 2 min")]
)
def test_durations(seconds, text):
    assert format_duration(seconds) == text

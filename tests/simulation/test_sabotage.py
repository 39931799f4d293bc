"""The simulation can fail: with a safeguard cut out of the real source, a schedule that passed goes wrong."""

import inspect
import re
import sys
import textwrap
from contextlib import contextmanager

import pytest

from kubereduce.engine.recovery.journal import DurableJournal
from kubereduce.engine.scheduling.scheduler import Scheduler
from kubereduce.io.commit.manifest import Manifest
from kubereduce_operator.decide import losses
from tests.simulation import programs
from tests.simulation.faults import Fault
from tests.simulation.verdict import run_and_judge

SEEDS = range(2000)  # The search stops at the first that goes wrong, which takes a few dozen.


@contextmanager
def rewritten(owner, name, old, new):
    function = getattr(owner, name)
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1, f"the safeguard has moved from {name}"
    source, scope = source.replace(old, new).replace("super()", f"super({owner.__name__}, self)"), {}
    exec(source, vars(sys.modules[function.__module__]), scope)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(owner, name, scope[name])
        yield


def first_to_complain(complaint, schedules):
    for schedule in schedules:
        try:
            run_and_judge(*schedule)
        except AssertionError as error:
            if re.search(complaint, str(error)):
                return schedule
    pytest.fail("no schedule noticed")


def test_without_fencing_a_stale_coordinator_spoils_the_job():
    schedules = ((seed, programs.lottery, [Fault("turn", 5 + seed % 20, "coordinator freezes")]) for seed in SEEDS)
    with (
        rewritten(DurableJournal, "_write", "if self._superseded:", "if False:"),
        rewritten(DurableJournal, "_require_unfinished", "self._is_over()", "False"),
    ):
        schedule = first_to_complain("wrong output|scratch data of this job was deleted", schedules)
    run_and_judge(*schedule)


def test_without_the_winner_check_the_output_is_wrong():
    with rewritten(Scheduler, "receive", "name == attempt.name", "True"):
        schedule = first_to_complain("wrong output|different attempts", zip(SEEDS))
    run_and_judge(*schedule)


def test_if_a_table_forgets_its_runs_a_replay_adds_twice():
    schedules = ((seed, programs.stamps, [Fault("late request", seed % 40, "coordinator crashes")]) for seed in SEEDS)
    with rewritten(Manifest, "has_committed", " or run in self.settled", ""):
        schedule = first_to_complain("only a success commits, and only once", schedules)
    run_and_judge(*schedule)


def test_if_what_main_has_read_is_freed_a_replacement_starts_over():
    with rewritten(DurableJournal, "free", "not in self._kept", ""):
        schedule = first_to_complain("the job started over", ((seed, programs.three_rounds) for seed in SEEDS))
    run_and_judge(*schedule)


def test_if_the_operator_reports_no_lost_pod_a_job_never_ends():
    with rewritten(losses, "_report", "plan.losses.append(", "("):
        schedule = first_to_complain("the job has not ended", ((seed, programs.pod_killer, []) for seed in SEEDS))
    run_and_judge(*schedule)

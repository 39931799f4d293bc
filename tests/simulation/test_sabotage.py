"""The simulation can fail: with a safeguard taken away, a schedule that passed goes wrong."""

import re

import msgspec
import pytest

from kubereduce.engine.protocol.messages import Finished
from kubereduce.engine.recovery.journal import DurableJournal
from kubereduce.engine.scheduling.scheduler import Scheduler
from kubereduce.io.commit.manifest import Manifest
from kubereduce_operator.decide import losses
from tests.simulation import programs
from tests.simulation.faults import Fault
from tests.simulation.verdict import run_and_judge

SEEDS = range(2000)  # The search stops at the first that goes wrong, which takes a few dozen.


def first_to_complain(complaint, schedules):
    for schedule in schedules:
        try:
            run_and_judge(*schedule)
        except AssertionError as error:
            if re.search(complaint, str(error)):
                return schedule
    pytest.fail("no schedule noticed")


def test_without_fencing_a_stale_coordinator_spoils_the_job(monkeypatch):
    put = DurableJournal._put

    def put_regardless(journal, entries):
        return put(journal, entries) or journal.incarnation > 0  # Once it has taken the job over.

    schedules = ((seed, programs.lottery, [Fault("turn", 5 + seed % 20, "coordinator freezes")]) for seed in SEEDS)
    monkeypatch.setattr(DurableJournal, "_put", put_regardless)
    monkeypatch.setattr(DurableJournal, "_require_unfinished", lambda journal: None)
    schedule = first_to_complain("wrong output|scratch data of this job was deleted", schedules)
    monkeypatch.undo()
    run_and_judge(*schedule)


def test_without_the_winner_check_the_output_is_wrong(monkeypatch):
    receive = Scheduler.receive

    def receive_any_report(scheduler, peer, message):
        attempt = getattr(scheduler._peers.get(peer), "attempt", None)
        is_report = attempt and isinstance(message, Finished)
        receive(scheduler, peer, msgspec.structs.replace(message, attempt=attempt.name) if is_report else message)

    monkeypatch.setattr(Scheduler, "receive", receive_any_report)
    schedule = first_to_complain("wrong output|different attempts", zip(SEEDS))
    monkeypatch.undo()
    run_and_judge(*schedule)


def test_if_a_table_forgets_its_runs_a_replay_adds_twice(monkeypatch):
    schedules = ((seed, programs.stamps, [Fault("late request", seed % 40, "coordinator crashes")]) for seed in SEEDS)
    monkeypatch.setattr(Manifest, "has_committed", lambda manifest, run: run == manifest.run)
    schedule = first_to_complain("only a success commits, and only once", schedules)
    monkeypatch.undo()
    run_and_judge(*schedule)


def test_if_what_main_has_read_is_freed_a_replacement_starts_over(monkeypatch):
    monkeypatch.setattr(DurableJournal, "keep", lambda journal, names: None)
    schedule = first_to_complain("the job started over", ((seed, programs.three_rounds) for seed in SEEDS))
    monkeypatch.undo()
    run_and_judge(*schedule)


def test_if_the_operator_reports_no_lost_pod_a_job_never_ends(monkeypatch):
    monkeypatch.setattr(losses, "_report", lambda plan, name, end: plan.memory.lost.add(name))
    schedule = first_to_complain("the job has not ended", ((seed, programs.pod_killer, []) for seed in SEEDS))
    monkeypatch.undo()
    run_and_judge(*schedule)

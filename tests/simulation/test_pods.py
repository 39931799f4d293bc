"""What long-lived pods save: a loop's bytes to and from the store, and their caches when a coordinator is lost."""

import json
import re
from collections import Counter, defaultdict
from itertools import cycle
from operator import add
from random import Random

import pytest
from msgspec.structs import replace

from kubereduce.engine.recovery.relay import Relay
from kubereduce.engine.settings import Tuning
from kubereduce.launch.pod.invitations import Allegiance
from kubereduce.programs.pagerank import list_targets, parse_edge
from tests.simulation import programs
from tests.simulation.faults import Fault
from tests.simulation.pods import Wire
from tests.simulation.verdict import run_and_judge
from tests.simulation.world import OUTPUT, World

ROUNDS = 10


@pytest.fixture(autouse=True)
def plain_worlds(monkeypatch):
    """Two default pods of each role, no quota, no locality rule and no cut task."""
    spec, settings, build = World._spec, World._settings, World.__init__

    def plainly(world, *arguments):
        build(world, *arguments)
        world.pace, world.cluster.api.pod_quota = 0.2, 99

    two = {"parallelism": 2}
    monkeypatch.setattr(World, "__init__", plainly)
    monkeypatch.setattr(World, "_spec", lambda world, _: spec(world, None) | {"map": two, "reduce": two})
    monkeypatch.setattr(World, "_settings", lambda world, _: settings(world, None))
    monkeypatch.setattr("tests.simulation.world.CUTS", [0])


def shares(page, links_and_rank):
    targets, rank = links_and_rank
    for target in targets:
        yield target, rank / len(targets)


def damped(page, received):
    yield page, 0.15 + 0.85 * received


def page_rank(job):
    links = job.read().map_reduce(parse_edge, list_targets).cache()
    ranks = links.map(lambda page, _: [(page, 1.0)])
    for _ in range(ROUNDS):
        ranks = links.join(ranks).map(shares).reduce_by_key(add).map(damped).cache()
    ranks.write()


def sequential_page_rank(edges):
    links = defaultdict(set)
    for source, target in edges:
        links[source].add(target)
    ranks = dict.fromkeys(links, 1.0)
    for _ in range(ROUNDS):
        received = defaultdict(float)
        for page in ranks.keys() & links.keys():
            for target in links[page]:
                received[target] += ranks[page] / len(links[page])
        ranks = {page: 0.15 + 0.85 * share for page, share in received.items()}
    return ranks


def test_ten_rounds_over_four_megabytes_move_a_third_of_the_96_that_they_did(monkeypatch):
    page = Random(0).randrange
    edges = [(f"p{page(50_000)}", f"p{page(50_000)}") for _ in range(296_000)]
    text = "".join(f"{source} {target}\n" for source, target in edges)
    assert len(text) > 4_000_000
    monkeypatch.setattr(programs, "INPUT", {"s3://data/in/edges.txt": text})
    world, moved = World(1, page_rank, []), Counter()
    world.settings = replace(world.settings, split_size=None, partitions=None, tuning=Tuning())

    def read(*arguments, read=world.store.read):
        moved["read"] += len(data := read(*arguments))
        return data

    monkeypatch.setattr(world.store, "read", read)
    with world.installed():
        world.play()

    moved["written"] = sum(len(data) for _, data in world.store.writes)
    print(dict(moved))
    assert moved.total() <= 96_000_000 / 3, moved
    parts = [data for url, data in world.store.objects.items() if url.startswith(f"{OUTPUT}/part-")]
    rows = [json.loads(line) for part in parts for line in part.splitlines()]
    ranks, expected = {row["key"]: row["value"] for row in rows}, sequential_page_rank(edges)
    assert ranks.keys() == expected.keys() and max(abs(ranks[page] - expected[page]) for page in ranks) < 1e-9


@pytest.mark.parametrize("kind", ["coordinator crashes", "coordinator is evicted"])
def test_workers_join_the_next_coordinator_with_their_caches(monkeypatch, kind):
    kept = []

    def noting(wire, sender, message, send=Wire.send):
        kept.extend(getattr(message, "holds", ()))
        send(wire, sender, message)

    monkeypatch.setattr(Wire, "send", noting)
    calm = run_and_judge(0, programs.three_rounds, [])
    turns = calm.faults.passed["turn"]
    for turn in range(0, turns * 3 // 4, turns // 6):  # In the last ones it has sent its workers home.
        world = run_and_judge(0, programs.three_rounds, [Fault("turn", turn, kind)])
        story = [text for _, text in world.log]
        first_exit = next(at for at, text in enumerate(story) if re.search(r"(map|reduce)-\d+ exits", text))
        assert not any("Assign" in text for text in story[first_exit:]), "a worker ended before the work did"
    assert kept


def test_without_the_numbers_a_deposed_coordinator_wins_its_workers_back(monkeypatch):
    def follow_anyone(allegiance, line):
        number, address, _ = line.decode().split()
        if int(number) != allegiance._incarnation:
            allegiance._incarnation = int(number)
            allegiance._follow(address)

    def goes_wrong(seed):
        try:
            run_and_judge(seed, programs.three_rounds, [Fault("turn", 12, "coordinator freezes")])
        except AssertionError as error:
            return "deposed" in str(error) or pytest.fail(str(error))
        return False

    with monkeypatch.context() as sabotaged:
        sabotaged.setattr(Allegiance, "consider", follow_anyone)
        seed = next(filter(goes_wrong, range(12)))
    assert not goes_wrong(seed)


@pytest.mark.parametrize("hold_seconds", [0, 10])
def test_a_coordinator_is_lost_throughout_a_job_whose_shuffles_it_relays(monkeypatch, hold_seconds):
    relayed = []

    def noting(relay, name, data, add=Relay.add):
        relayed.append(name)
        add(relay, name, data)

    monkeypatch.setattr(Relay, "add", noting)
    monkeypatch.setattr("kubereduce.engine.recovery.relay._HOLD_SECONDS", hold_seconds)
    monkeypatch.setattr("tests.simulation.world.MERGES", [{"inline_bytes": 0}])
    turns = run_and_judge(0, programs.three_rounds, []).faults.passed["turn"]
    assert len(relayed) > 3
    kinds = cycle(["coordinator crashes", "coordinator is evicted", "coordinator freezes"])
    for turn, kind in zip(range(0, turns, turns // 9), kinds, strict=False):
        assert run_and_judge(0, programs.three_rounds, [Fault("turn", turn, kind)]).faults.struck == [kind]

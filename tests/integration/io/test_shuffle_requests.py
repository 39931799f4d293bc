"""What a shuffle asks of the store, counted by a proxy in front of MinIO."""

import json
import re
from collections import Counter

import kubereduce as kr
from kubereduce.io.storage import StorageConfig
from kubereduce.launch.local.runner import Tuning
from tests.simulation import scale
from tests.support.s3_proxy import tally

MAPS, PARTITIONS, KEYS = 60, 64, 512


def spread(path, line):
    for key in range(KEYS):
        yield key, int(line)


def in_order(key, values):
    yield key, list(values) == list(range(MAPS))


def test_sixty_maps_by_sixty_four_partitions_make_at_most_600_requests_as_simulated(bucket, proxy):
    source = bucket.put("in/numbers.txt", "".join(f"{number:03}\n" for number in range(MAPS)).encode())
    done = kr.run(
        lambda job: job.read().map_reduce(spread, in_order).write(),
        source,
        f"{bucket.url}/out",
        workers=0,
        split_size=4,
        partitions=PARTITIONS,
        tuning=Tuning(inline_bytes=0),  # Or else so little data would never reach the store.
        scratch=f"{bucket.url}/scratch",
        storage=StorageConfig(endpoint=proxy.endpoint),
    )
    assert [(stage.name, stage.tasks) for stage in done.history.stages] == [
        ("shuffle", 60),
        ("merge", 1),
        ("write", 64),
    ]
    assert tally(proxy.requests).requests <= 600
    of_tasks = (each for each in proxy.requests if re.fullmatch(r"scratch/.*[/-]\d+-\d+", each.key))
    growth = sum(done.history.stages[-1].partition_bytes) / (4 * MAPS)
    simulated = scale.simulate(scale.shuffle, 4 * MAPS, 1, growth, split_size=4, partitions=PARTITIONS)
    assert simulated.requests == Counter("PUT" if each.is_write else each.method for each in of_tasks)
    parts = bucket.keys("out/part-")
    rows = [json.loads(line) for part in parts for line in bucket.get(part).splitlines()]
    assert len(parts) == PARTITIONS
    assert sorted((row["key"], row["value"]) for row in rows) == [(key, True) for key in range(KEYS)]

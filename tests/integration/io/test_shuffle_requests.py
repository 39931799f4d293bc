"""What a shuffle asks of the store, counted by a proxy in front of MinIO."""

import json
import random

import kubereduce as kr
from kubereduce.io.storage import StorageConfig
from tests.support.s3_proxy import tally

MAPS, PARTITIONS, KEYS, VALUE_BYTES = 60, 64, 512, 1100  # About 9 KB for each map and partition.


def spread(path, line):
    chance = random.Random(line)
    for key in range(KEYS):
        yield key, (int(line), chance.randbytes(VALUE_BYTES))


def in_order(key, values):
    yield key, [number for number, _ in values] == list(range(MAPS))


def test_sixty_maps_by_sixty_four_partitions_make_at_most_600_requests(bucket, proxy):
    source = bucket.put("in/numbers.txt", "".join(f"{number:03}\n" for number in range(MAPS)).encode())
    done = kr.run(
        lambda job: job.read().map_reduce(spread, in_order).write(),
        source,
        f"{bucket.url}/out",
        workers=0,
        split_size=4,
        partitions=PARTITIONS,
        scratch=f"{bucket.url}/scratch",
        storage=StorageConfig(endpoint=proxy.endpoint),
    )
    assert [(stage.name, stage.tasks) for stage in done.history.stages] == [
        ("shuffle", 60),
        ("merge", 1),
        ("write", 64),
    ]
    assert tally(proxy.requests).requests <= 600
    parts = bucket.keys("out/part-")
    rows = [json.loads(line) for part in parts for line in bucket.get(part).splitlines()]
    assert len(parts) == PARTITIONS
    assert sorted((row["key"], row["value"]) for row in rows) == [(key, True) for key in range(KEYS)]

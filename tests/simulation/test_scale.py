"""The real planner and scheduler, with modelled workers, on jobs of up to a terabyte."""

import pytest

from kubereduce.base.sizes import GIB
from tests.simulation import scale


@pytest.mark.parametrize(
    "job, size, most_gets",
    [("shuffle", 64, 150_000), ("sort", 1024, 600_000), ("join", 1024, 600_000)],
)
def test_requests_do_not_grow_as_maps_times_partitions(job, size, most_gets):
    cost = scale.simulate(scale.JOBS[job], size * GIB, slots=1000)
    assert cost.stages[-1] == ("count", min(16 * size, 4096))
    assert 0 < cost.requests["GET"] <= most_gets


def test_a_shuffle_of_large_ranges_is_not_stored_twice():
    assert scale.simulate(scale.shuffle, 4 * GIB, slots=2).stages == [("shuffle", 64), ("count", 64)]

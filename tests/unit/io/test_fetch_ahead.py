"""Requests run ahead of their turn, within bounds."""

import pytest

from kubereduce.base.sizes import MIB
from kubereduce.io.storage import fetch_ahead


@pytest.mark.parametrize(("size", "most"), [(0, 33), (8 * MIB, 4)])
def test_what_is_fetched_ahead_is_bounded_by_number_and_by_bytes(size, most):
    taken = []
    items = (taken.append(number) or number for number in range(100))
    leads = [len(taken) - number for number in fetch_ahead(abs, items, lambda _: size)]
    assert len(leads) == 100 and max(leads) == most

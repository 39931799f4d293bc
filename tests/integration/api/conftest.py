import functools

import pytest

from tests.support import jobs


@pytest.fixture(params=jobs.SETTINGS)
def settings(request):
    return jobs.SETTINGS[request.param]


@pytest.fixture
def evaluate(settings):
    return functools.partial(jobs.evaluate, **settings)

"""NumPy's error mode and the warning filters decide whether a function raises."""

import warnings

import numpy as np

np.seterr(divide="raise")


def outcome(action):
    try:
        return str(action())
    except (FloatingPointError, UserWarning) as error:
        return type(error).__name__


def judge(key, number):
    yield key, (outcome(lambda: np.float64(1) / number), outcome(lambda: warnings.warn("odd", stacklevel=1)))


def main(job):
    warnings.simplefilter("error", UserWarning)
    return job.pairs(enumerate([0, 2])).map(judge).collect()

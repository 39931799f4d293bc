"""Tests, on a sample, the algebra that lets a job be split anywhere and still give one answer.

Every law has one shape: work on neighbouring values, regrouped as the engine may regroup it, must agree with the same
work done sequentially. Only neighbours are tried, in their real order, so an operation need not be commutative.

The checks run on copies, and swallow the program's exceptions. `thorough=False` is cheap enough for every job.
"""

from kubereduce.engine.laws.checks import MISSING, Doubt, check_aggregate, check_combiner, check_operation
from kubereduce.engine.laws.enforcing import enforce

__all__ = ["MISSING", "Doubt", "check_aggregate", "check_combiner", "check_operation", "enforce"]

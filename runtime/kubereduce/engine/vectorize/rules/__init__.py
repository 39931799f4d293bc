"""Each module adds its rules to the table."""

from kubereduce.engine.vectorize.rules import numbers, ordering, patterns, sequences, text
from kubereduce.engine.vectorize.rules.table import RULES, result

__all__ = ["RULES", "numbers", "ordering", "patterns", "result", "sequences", "text"]

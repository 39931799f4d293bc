"""A job's history as one HTML page, which loads nothing and runs no script, so it can be mailed or archived."""

from kubereduce.report.page import render

__all__ = ["render"]

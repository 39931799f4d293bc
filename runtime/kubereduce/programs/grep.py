"""Keep the lines that match a regular expression, in input order. One map-only round."""

import re

import kubereduce as kr


def main(job: kr.Job, pattern: str, ignore_case: bool = False) -> None:
    try:
        search = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
    except re.error as error:
        raise kr.UsageError(f"The pattern {pattern!r} is not a regular expression: {error}") from None
    lines = job.read(format="text")
    lines.map_partitions(lambda pairs: ((path, line) for path, line in pairs if search(line))).write()

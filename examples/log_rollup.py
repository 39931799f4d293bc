"""Roll a web server's log up to requests, errors and bytes for each hour and page.

kubereduce run examples/log_rollup.py --input examples/data/access.log --output-format csv
"""

import re
from datetime import UTC, datetime

import kubereduce as kr

REQUEST = re.compile(r'\S+ \S+ \S+ \[(?P<time>[^]]+)] "\S+ (?P<page>[^\s?]+)[^"]*" (?P<status>\d{3}) (?P<size>\d+|-)')


def parse(path, line):
    request = REQUEST.match(line)
    if request is None:
        kr.count("unparsed lines")
        return
    time = datetime.strptime(request["time"], "%d/%b/%Y:%H:%M:%S %z").astimezone(UTC)
    size = 0 if request["size"] == "-" else int(request["size"])
    yield (f"{time:%Y-%m-%dT%H}", request["page"]), (1, int(int(request["status"]) >= 500), size)


def add_totals(left, right):
    return tuple(a + b for a, b in zip(left, right, strict=True))


def as_row(key, totals):
    # A dict under the key None is written as a bare row.
    yield None, dict(zip(("hour", "page", "requests", "errors", "bytes"), key + totals, strict=True))


def main(job: kr.Job) -> None:
    job.read().map(parse).reduce_by_key(add_totals).sort_by_key().map(as_row).write()

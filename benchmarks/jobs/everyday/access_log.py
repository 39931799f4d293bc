"""Jobs over an Apache log in the combined format, of which a few lines are broken."""

import re
from datetime import datetime
from urllib.parse import urlparse

LOG_LINE = re.compile(
    r'(?P<ip>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<url>\S+) [^"]*" '
    r'(?P<status>\d{3}) (?P<size>\d+|-) "(?P<referrer>[^"]*)" "(?P<agent>[^"]*)"'
)
BOTS = ("bot", "spider", "curl")


def status_codes(path, line):
    fields = line.split(" ")
    if len(fields) > 8:
        yield fields[8], 1


def total(key, values):
    yield key, sum(values)


def bytes_by_client(path, line):
    match = LOG_LINE.match(line)
    if not match:
        return
    size = match.group("size")
    yield match.group("ip"), 0 if size == "-" else int(size)


def hits_by_hour(path, line):
    try:
        stamp = line.split("[")[1].split("]")[0]
        when = datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z")
    except (IndexError, ValueError):
        return
    yield when.strftime("%Y-%m-%d %H:00"), 1


def count(key, values):
    yield key, sum(1 for _ in values)


def referrers(path, line):
    parts = line.split('"')
    if len(parts) >= 6 and parts[3] != "-":
        yield urlparse(parts[3]).netloc, 1


def visitors(path, line):
    if m := re.search(r'^(\S+) .*"GET ([^ ?]+)', line):
        ip, page = m.groups()
        if not page.endswith((".css", ".js", ".png")):
            yield page, ip


def distinct(page, ips):
    yield page, len(set(ips))


def browser_of(agent):
    agent = agent.lower()
    if any(name in agent for name in BOTS):
        return "robot"
    if "firefox" in agent:
        return "Firefox"
    if "chrome" in agent:
        return "Chrome"
    return "Safari" if "safari" in agent else "other"


def browsers(path, line):
    if line.endswith('"'):
        yield browser_of(line.rsplit('"', 2)[-2]), 1


def outcomes(path, line):
    parts = line.split()
    try:
        url, status = parts[6], int(parts[8])
    except (IndexError, ValueError):
        yield "malformed", (1, 1)
    else:
        section = url.split("?")[0].split("/")[1]
        yield f"/{section}", (1 if status >= 500 else 0, 1)


def error_rate(section, pairs):
    errors = requests = 0
    for failed, seen in pairs:
        errors += failed
        requests += seen
    yield section, f"{errors / requests:.2%}"


JOBS = {
    "status-codes": (status_codes, total, total),
    "bytes-by-client": (bytes_by_client, total),
    "hits-by-hour": (hits_by_hour, count),
    "referrers": (referrers, total, total),
    "unique-visitors": (visitors, distinct),
    "browsers": (browsers, total),
    "error-rate": (outcomes, error_rate),
    "grep": (lambda path, line: [(None, line)] if '" 500 ' in line and "/api/" in line else [],),
}

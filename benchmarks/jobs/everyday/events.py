"""Jobs over an application's events in JSON Lines, which are nested and do not all have the same fields."""

import json
from datetime import UTC, datetime

SESSION_TIMEOUT = 30 * 60


def by_platform(path, event):
    device = event.get("device", {})
    yield (event["type"], device.get("os", "unknown")), 1


def total(key, counts):
    yield key, sum(counts)


def items_sold(path, event):
    if event["type"] != "purchase":
        return
    for item in event["items"]:
        yield item["sku"], (item["quantity"], item["quantity"] * item["cents"])


def add_both(sku, values):
    units, cents = zip(*values, strict=True)
    yield sku, (sum(units), sum(cents))


def daily_users(path, event):
    day = datetime.fromtimestamp(event["ts"], tz=UTC).date().isoformat()
    yield day, event["user"]["id"]


def count_distinct(day, users):
    seen = set()
    for user in users:
        seen.add(user)
    yield day, len(seen)


def latencies(path, event):
    latency = event.get("latency_ms")
    if latency is not None and event["user"]["plan"] in ("pro", "team"):
        yield event["page"], latency


def p95(page, values):
    ordered = sorted(values)
    yield page, ordered[int(0.95 * (len(ordered) - 1))]


def activity(path, event):
    yield event["user"]["id"], event["ts"]


def sessions(user, times):
    count, last = 0, None
    for time in sorted(times):
        if last is None or time - last > SESSION_TIMEOUT:
            count += 1
        last = time
    yield user, count


def error_codes(path, event):
    if "payload" in event:
        try:
            detail = json.loads(event["payload"])
        except json.JSONDecodeError:
            detail = {}
        yield detail.get("code", "unreadable"), 1


JOBS = {
    "platforms": (by_platform, total, total),
    "items-sold": (items_sold, add_both, add_both),
    "daily-users": (daily_users, count_distinct),
    "latency-p95": (latencies, p95),
    "user-sessions": (activity, sessions),
    "error-codes": (error_codes, total),
}

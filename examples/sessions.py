"""Cut each visitor's clicks into sessions. A secondary sort hands the reducer the clicks in order of time, so it holds
one session at a time, however many clicks a visitor has.

    kubereduce run examples/sessions.py --input examples/data/clicks.jsonl --param gap_minutes=30
"""

from datetime import datetime, timedelta

import kubereduce as kr


def main(job: kr.Job, gap_minutes: int = 30) -> None:
    gap = timedelta(minutes=gap_minutes)

    def cut_sessions(visitor, times):
        start = end = next(times)
        clicks = 1
        for time in times:
            if time - end > gap:
                yield visitor, {"start": start, "end": end, "clicks": clicks}
                start, clicks = time, 0
            end = time
            clicks += 1
        yield visitor, {"start": start, "end": end, "clicks": clicks}

    clicks = job.read().key_by(lambda click: click["visitor"])
    times = clicks.map_values(lambda click: datetime.fromisoformat(click["time"]))
    times.map_reduce(None, cut_sessions, sort_values=True).write()

"""Made-up histories, for the situations that a real job would take minutes to get into."""

from kubereduce.base.progress import AttemptRecord, Failure, History, Mode, Progress, StageRecord


def stage(role="map", durations=(1, 1, 1, 1), started=0, workers=2, **fields):
    """A finished stage whose tasks all won, dealt in turn to its workers."""
    free_at = [started] * workers
    attempts = []
    for task, seconds in enumerate(durations):
        slot = task % workers
        attempts.append(AttemptRecord(task, f"{role}-{slot}", free_at[slot], free_at[slot] + seconds, "won"))
        free_at[slot] += seconds
    given = {"name": role, "round": 1, "tasks": len(durations), "ended": max(free_at), "attempts": attempts}
    return StageRecord(role=role, started=started, **given | fields)


def history(*stages, name="job", **progress):
    seconds = max((each.ended or each.started for each in stages), default=0)
    return History(
        name, 1_800_000_000, seconds, Progress(**{"phase": "Succeeded", "round": 1} | progress), list(stages)
    )


def troubled(text="sessions"):
    """A job with something in every section of the report, and `text` wherever a user's text can go."""
    maps = stage("map", [3, 4, 3, 3, 4, 3, 3, 3], workers=3, name=text, pairs_in=900_000, pairs_out=900_000)
    maps.partition_bytes = [3 << 20] * 5 + [40 << 20] + [2 << 20] * 10
    maps.modes = {text: Mode(600_000, 300_000, text)}
    maps.attempts += [
        AttemptRecord(6, text, 0.5, 2.5, "failed", spills=2),
        AttemptRecord(7, text, 3, 5, "interrupted"),
        AttemptRecord(1, text, 8, 10, "lost", speculative=True),
    ]
    reduces = stage("reduce", [1, 9, 1, 1], started=11, pairs_in=900_000, pairs_out=1200)
    reduces.hot_keys = [(text, 300_000), ("'alice'", 9_000)]
    failure = Failure(text, text, task=text, attempt=1, worker=text, traceback=text)
    texts = {"counters": {text: 12_345}, "warnings": [text], "failures": [failure], "result": {text: text}}
    return history(maps, reduces, name=text, ruled_bytes=100, local_bytes=40, **texts)

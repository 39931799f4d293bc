"""The simulated jobs. They are tiny, and a pair that is lost, repeated or out of order changes their answers."""

import random
from functools import partial
from operator import add

import kubereduce as kr

INPUT = {
    "s3://data/in/east/a.txt": "the mill\nthe river turns\na wheel\nthe wheel turns\n",
    "s3://data/in/west/b.txt": "a river\nturns the mill\n",
}
SPLIT_BYTES = 30

chance = random.Random()  # Seeded by each schedule. No two runs of `main` or of a task draw the same.


class KillsItsPod(Exception):
    """A simulated pod that meets this crashes."""


def lines_by_word(path, line):
    for word in line.split():
        kr.count("words")
        yield word, f"<{line}>"


def joined(word, lines):
    kr.count("keys")
    yield word, "".join(lines)


def rotated(table, key, value):
    kr.count("rotated")
    yield table.value[key], f"{key}:{value}"


def tagged(tag, key, value):
    yield key, f"{tag}{value}"


def stamped(key, value):
    yield key, (value, chance.getrandbits(32))


def raising(error, key, value):
    if "wheel turns" in value:
        raise error
    yield key, value


def picky(path, line):
    kr.count("lines")
    yield path, line
    if "turns" in line:
        raise ValueError(line)


def one_round(job):
    job.read().map_reduce(lines_by_word, joined).write()
    return 2**70  # MessagePack cannot hold it.


def three_rounds(job):
    """Each round is steered by the one before, and frees it."""
    state = job.read().map(lines_by_word).cache()
    for step in (1, 2):
        words = sorted({word for word, _ in state.collect()})
        table = job.broadcast(dict(zip(words, words[step:] + words[:1] * step, strict=True)))
        state = state.map(partial(rotated, table)).reduce_by_key(add).cache()
    state.write("state")
    kr.count("rounds", 2)
    return state.fold("start:", add)


def join_and_sort(job):
    lengths = job.pairs([("mill", 4), ("the", 3), ("sea", 3)])
    job.read().map(lines_by_word).join(lengths, "left").sort_by_key(reverse=True).write("joined")
    lengths.write("lengths")


def through_frames(job):
    """The tasks find different types, so what they found has to be merged."""
    lengths = job.read().map(lambda path, line: [(line, len(line) if "east" in path else None)])
    lengths.map_batches(lambda frame: frame).write()


def lottery(job, ticket=None):
    """Every replay diverges after the first round, and may need what its predecessor freed."""
    ticket = chance.getrandbits(32) if ticket is None else ticket
    first = job.pairs([("a", "1"), ("b", "2"), ("a", "3")]).cache()
    second = first.map(partial(tagged, ticket)).cache()
    del first
    second.reduce_by_key(add).write()
    return {"ticket": ticket}


def stamps(job):
    """Every attempt gives other pairs, so the output equals the result only if both come from the same winners."""
    pairs = job.read().map(stamped).cache()
    pairs.write()
    return pairs.collect()


def moody(job, willing=False):
    """One coordinator may fail the job where another would finish it."""
    job.pairs([("a", 1)]).write()
    if not willing and chance.random() < 0.5:
        raise ValueError("not today")
    return {"willing": True}


def poisoned(job):
    job.read().map(partial(raising, ValueError)).write()


def tolerant(job):
    """Its limit is just enough, so no record may count twice, though three actions compute it."""
    lines = job.read().map(picky, max_errors=3, errors_to="failed")
    lines.take(1)
    lines.union(lines).reduce_by_key(add).write("lines")
    return lines.count()


def pod_killer(job):
    job.read().map(partial(raising, KillsItsPod)).write()


ALL = [one_round, one_round, three_rounds, join_and_sort, lottery, lottery, stamps, moody, poisoned, pod_killer]
BY_CHANCE = [lottery, moody]  # Each returns the arguments with which it gives the same answer again.
DOOMED = [poisoned, pod_killer]
POISONED_TASK = "map task 1 "

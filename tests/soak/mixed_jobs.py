"""Six kinds of job over seeded lines of `number user word`, each with its answer worked out in plain Python."""

import hashlib
import random
import textwrap
from collections import Counter, defaultdict
from typing import Any, NamedTuple

FILES, LINES = 4, 3000

# The pauses keep tasks running for long enough to be hit, without taking the cores.
PRELUDE = """
import hashlib, time
from operator import add
import kubereduce as kr

def parse(path, line):
    number, user, word = line.split()
    kr.count("lines read")
    if int(number) % 1000 == 0:
        time.sleep(0.2)
    yield user, (int(number), word)

def pause(key):
    if key in ("u0", "w0"):
        time.sleep(1)
"""


class Case(NamedTuple):
    program: Any  # As `Sandbox.submit` takes it.
    pairs: list
    result: Any = None
    ordered: bool = False  # Whether the parts, read in order, must give the pairs in this order.


def make_rows(seed):
    below = random.Random(seed).randrange
    return [(number, f"u{below(300)}", f"w{below(1 + below(2000))}") for number in range(FILES * LINES)]


def put_rows(bucket, rows):
    for index in range(FILES):
        lines = (f"{number} {user} {word}\n" for number, user, word in rows[index * LINES : (index + 1) * LINES])
        bucket.put(f"in/{index}.txt", "".join(lines).encode())


def python(text):
    return PRELUDE + textwrap.dedent(text)


def one_round(rows):
    program = """
        def mapper(path, line):
            return [(word, 1) for _, (_, word) in parse(path, line)]

        def reducer(word, counts):
            pause(word)
            yield word, sum(counts)
    """
    return Case(python(program), list(Counter(word for _, _, word in rows).items()))


def several_rounds(rows):
    """Each round depends on a number that `main` took from the one before."""
    program = """
        def main(job):
            sums = job.read().map(parse).map(lambda user, row: [(row[0] % 997, row[0])]).cache()
            for _ in range(4):
                shift = sums.map(lambda key, value: [(None, key * value)]).fold(0, add) % 89
                time.sleep(0.3)
                sums = sums.map(lambda key, value: [((key * key + shift) % 997, value + 1)])
                sums = sums.map_reduce(None, lambda key, values: [(key, sum(values))], partitions=3).cache()
            sums.write()
            return shift
    """
    pairs = [(number % 997, number) for number, _, _ in rows]
    for _ in range(4):
        shift, sums = sum(key * value for key, value in pairs) % 89, Counter()
        for key, value in pairs:
            sums[(key * key + shift) % 997] += value + 1
        pairs = list(sums.items())
    return Case(python(program), pairs, shift)


def ordered_folds(rows):
    """Concatenation is not commutative, so a repeated, lost or reordered task shows."""
    program = """
        def main(job):
            words = job.read().map(parse).map(lambda user, row: [(user, row[1])]).cache()
            words.fold_by_key(">", add).write()
            return hashlib.sha256(words.fold(">", add).encode()).hexdigest()
    """
    folded = defaultdict(lambda: ">")
    for _, user, word in rows:
        folded[user] += word
    whole = ">" + "".join(word for _, _, word in rows)
    return Case(python(program), list(folded.items()), hashlib.sha256(whole.encode()).hexdigest())


def join(rows):
    program = """
        def main(job):
            words = job.read().map(parse).map(lambda user, row: [(row[1], row[0])]).cache()
            common = words.map_reduce(None, lambda word, numbers: pause(word) or [(word, len(list(numbers)))])
            words.join(common.map(lambda word, count: [(word, count)] * (count > 2)), how="left").write()
    """
    counts = Counter(word for _, _, word in rows)
    return Case(python(program), [(word, [n, counts[word] if counts[word] > 2 else None]) for n, _, word in rows])


def stable_sort(rows):
    program = """
        def main(job):
            job.read().map(parse).sort_by_key().write()
    """
    pairs = [(user, [number, word]) for number, user, word in rows]
    return Case(python(program), sorted(pairs, key=lambda pair: pair[0]), ordered=True)


def streaming(rows):
    mapper = """sh -c 'sleep 0.5; awk "$0"' '
        { print $2 "\\t" $1 }
        END { print "reporter:counter:lines,read," NR > "/dev/stderr" }'"""
    reducer = """awk -F '\\t' '
        NR > 1 && $1 != key { print key "\\t" numbers; numbers = "" }
        { key = $1; numbers = numbers "," $2 }
        END { if (NR) print key "\\t" numbers }'"""
    numbers = defaultdict(str)
    for number, user, _ in rows:
        numbers[user] += f",{number}"
    return Case({"streaming": {"mapper": mapper, "reducer": reducer}}, list(numbers.items()))


KINDS = [one_round, several_rounds, ordered_folds, join, stable_sort, streaming]

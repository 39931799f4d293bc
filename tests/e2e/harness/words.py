"""The word count that most tests run, with gates in it and its answer worked out in plain Python."""

import random
from collections import Counter

# The spec of a reduce pod whose template is its own, so that each role runs only its own tasks.
KEPT_APART = {"template": {"metadata": {"labels": {"batch": "reduce"}}}}

GATED_WORDCOUNT = """
    def mapper(path, line):
        if line.startswith("first"):
            hold("map", path.rpartition("/")[2])
        for word in line.split():
            yield word, 1

    def reducer(word, counts):
        if word == "first":
            hold("reduce")
        yield word, sum(counts)
"""


def put_text(bucket, folder="in", files=2, lines=200):
    """Upload seeded text, and return the count of its words. Each file starts with the word `first`."""
    choose = random.Random(0).choices
    words = ["naïve", "日本語", "$$", *(f"word{number}" for number in range(300))]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    counts = Counter()
    for number in range(files):
        text = "first " + "".join(" ".join(choose(words, weights, k=9)) + "\n" for _ in range(lines))
        bucket.put(f"{folder}/{number}.txt", text.encode())
        counts.update(text.split())
    return counts


def assert_counts(pairs, expected):
    """Stricter than comparing dicts, which would hide a word that two parts both hold."""
    assert sorted(pairs) == sorted(expected.items())

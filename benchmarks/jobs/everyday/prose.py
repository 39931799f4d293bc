"""Jobs over lines of prose."""

import os
import re
import string
from collections import Counter

WORD_RE = re.compile(r"[\w']+")
STOP_WORDS = {"the", "a", "an", "and", "of", "to", "in", "is", "it", "that", "was", "for", "on", "with"}


def count_words(_, line):
    for word in WORD_RE.findall(line):
        yield word.lower(), 1


def add_up(word, counts):
    yield word, sum(counts)


def keywords(path, line):
    for token in line.lower().split():
        word = token.strip(string.punctuation)
        if len(word) < 3 or word in STOP_WORDS:
            continue
        yield word, 1


def frequent_only(word, counts):
    total = 0
    for count in counts:
        total += count
    if total >= 5:
        yield word, total


def wc(_, line):
    yield "chars", len(line)
    yield "words", len(line.split())
    yield "lines", 1


def postings(path, line):
    document = os.path.basename(path)
    for word in set(re.findall(r"[a-z]+", line.lower())):
        yield word, document


def posting_list(word, documents):
    yield word, sorted(set(documents))


def bigrams(path, line):
    words = line.split()
    for i in range(len(words) - 1):
        yield words[i], words[i + 1]


def likeliest_next(word, followers):
    yield word, Counter(followers).most_common(1)[0][0]


def initials(path, line):
    return [(word[0].upper(), len(word)) for word in line.split() if word[0].isalpha()]


def average(letter, lengths):
    lengths = list(lengths)
    return [(letter, sum(lengths) / len(lengths))]


def by_letters(path, line):
    for word in line.split():
        if word.isalpha() and len(word) > 4:
            yield "".join(sorted(word.lower())), word.lower()


def anagrams(letters, words):
    distinct = set(words)
    if len(distinct) > 1:
        yield letters, ", ".join(sorted(distinct))


JOBS = {
    "word-frequency": (count_words, add_up, add_up),
    "keywords": (keywords, frequent_only),
    "wc": (wc, lambda name, counts: [(name, sum(counts))]),
    "inverted-index": (postings, posting_list),
    "next-word": (bigrams, likeliest_next),
    "word-length": (initials, average),
    "anagrams": (by_letters, anagrams),
}

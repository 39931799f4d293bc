"""TF-IDF of each word in each file."""

import math
import re
from collections import Counter
from pathlib import PurePath

import kubereduce as kr

WORD = re.compile(r"[a-z]+")


def count_words(path, text):
    counts = Counter(WORD.findall(text.decode().lower()))
    total = counts.total()
    for word, n in counts.items():
        yield word, (PurePath(path).name, n / total)


def main(job: kr.Job) -> int:
    documents = job.read(format="files")
    total = documents.count()

    def weigh(word, frequencies):
        frequencies = list(frequencies)
        idf = math.log(total / len(frequencies))
        for document, tf in frequencies:
            yield None, {"document": document, "word": word, "tfidf": tf * idf}

    documents.map_reduce(count_words, weigh).write()
    return total

"""The k-th frequency moment of the words: the sum of each word's count to the power k. Two rounds.

F0 is the number of distinct words, F1 the number of words, and F2 measures how uneven their counts are.
"""

from operator import add

import kubereduce as kr
from kubereduce.programs.wordcount import split_words


def main(job: kr.Job, k: int = 2) -> int:
    counts = job.read(format="text").map_batches(split_words).reduce_by_key(add)
    moment: int = counts.map(lambda _word, count: [(None, count**k)]).fold(0, add)
    if job.output not in (None, "-"):
        job.pairs([(f"F{k}", moment)]).write()
    return moment

"""Actions are called from several threads at once."""

from concurrent.futures import ThreadPoolExecutor
from operator import add


def main(job):
    numbers = job.pairs((n % 3, n) for n in range(12))

    def totals(factor):
        return numbers.map(lambda key, n: [(key, n * factor)]).reduce_by_key(add).collect()

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(totals, range(6)))

"""The `n` best-scoring rows of each group, best first."""

import heapq

import kubereduce as kr


def main(job: kr.Job, n: int = 100) -> None:
    def add(best, entry):
        (heapq.heappush if len(best) < n else heapq.heappushpop)(best, entry)
        return best

    def merge(left, right):
        return sorted(left + right)[-n:]

    def ranked(group, best):
        for rank, (score, id) in enumerate(sorted(best, reverse=True), 1):
            yield None, {"group": group, "rank": rank, "id": id, "score": score}

    rows = job.read(types={"id": int, "score": float})
    entries = rows.map(lambda _, row: [(row["group"], (row["score"], row["id"]))])
    entries.aggregate_by_key([], add, merge).map(ranked).write()

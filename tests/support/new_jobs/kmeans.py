"""Lloyd's k-means from the first `k` points, until no centre moves."""

import numpy as np

import kubereduce as kr


def main(job: kr.Job, k: int = 3, tolerance: float = 1e-9) -> dict:
    rows = job.read(types={"x": float, "y": float})
    points = rows.map(lambda _, row: [(None, np.array([row["x"], row["y"]]))]).cache()
    centres = np.array([point for _, point in points.take(k)])

    def nearest(_, point):
        yield np.argmin(((centres - point) ** 2).sum(axis=1)), (point, 1)

    passes, moved = 0, np.inf
    while moved > tolerance:
        sums = points.map(nearest).reduce_by_key(lambda a, b: (a[0] + b[0], a[1] + b[1])).sort_by_key()
        previous, centres = centres, np.array([total / count for _, (total, count) in sums.collect()])
        passes, moved = passes + 1, np.abs(centres - previous).max()
    return {"centres": centres, "passes": passes}

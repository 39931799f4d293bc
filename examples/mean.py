"""The mean temperature of each station, and of all. A mean of means is wrong, so the accumulator is (total, count).

kubereduce run examples/mean.py --input examples/data/temperatures.csv
"""

import kubereduce as kr

NOTHING = (0.0, 0)


def add_reading(accumulator, celsius):
    total, count = accumulator
    return total + celsius, count + 1


def merge(left, right):
    return left[0] + right[0], left[1] + right[1]


def main(job: kr.Job) -> float | None:
    rows = job.read(types={"celsius": float}).filter(lambda path, row: row["celsius"] is not None)  # An empty cell.
    readings = rows.key_by(lambda row: row["station"]).map_values(lambda row: row["celsius"])
    stations = readings.aggregate_by_key(NOTHING, add_reading, merge).cache()
    stations.map_values(lambda sums: sums[0] / sums[1]).write()
    total, count = stations.fold(NOTHING, merge)
    return total / count if count else None

"""Five programs as a newcomer writes them from the docs, each with its input and an independent check of its answer.

A case writes its input to a folder. It returns the flags to run it with, and a check of what the job returned and
wrote, which serves a local run and a cluster alike.
"""

import csv
import io
import json
import math
import random
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pytest
from PIL import Image

PROGRAMS = Path(__file__).parent


class Answer(NamedTuple):
    result: object
    files: dict[str, bytes]  # By their path in the output.

    def rows(self):
        return [json.loads(line) for _, data in sorted(self.files.items()) for line in data.splitlines()]


def tfidf(folder):
    draw = random.Random(1)
    vocabulary = [first + second for first in "abcdefgh" for second in "abcdefgh"]
    documents = {f"{n}.txt": ["the", *draw.choices(vocabulary, k=20 + n)] for n in range(30)}
    for name, words in documents.items():
        (folder / name).write_text(",\n".join(words).title())

    def check(answer):
        idf = {word: math.log(30 / holders) for word, holders in Counter(chain(*map(set, documents.values()))).items()}
        expected = {
            (name, word): words.count(word) / len(words) * idf[word]
            for name, words in documents.items()
            for word in words
        }
        rows = answer.rows()
        assert (answer.result, len(rows)) == (30, len(expected))
        assert {(row["document"], row["word"]): row["tfidf"] for row in rows} == pytest.approx(expected)

    return ["--split-size", "1Ki"], check


def top(folder):
    draw = random.Random(2)
    groups = draw.choices(["large", "medium", "fewer than 100"], weights=[90, 9, 1], k=5000)
    scores = [(group, id, draw.randrange(500) / 4) for id, group in enumerate(groups)]  # With many ties.
    (folder / "scores.csv").write_text("group,id,score\n" + "".join("{},{},{}\n".format(*row) for row in scores))

    def check(answer):
        rows = [row for data in answer.files.values() for row in csv.DictReader(io.StringIO(data.decode()))]
        assert len(rows) == 200 + groups.count("fewer than 100")
        for name in set(groups):
            best = sorted(((score, id) for group, id, score in scores if group == name), reverse=True)[:100]
            found = [(int(row["rank"]), (float(row["score"]), int(row["id"]))) for row in rows if row["group"] == name]
            assert found == list(enumerate(best, 1))

    return ["--split-size", "16Ki", "--output-format", "csv"], check


def dedupe(folder):
    times = random.Random(3).sample(range(300), 300)
    records = [{"id": f"u{n % 70}", "updated": time, "tags": ["é"] * (n % 3)} for n, time in enumerate(times)]
    for n, record in enumerate(records):
        (folder / f"day={n % 4}").mkdir(exist_ok=True)
        (folder / f"day={n % 4}" / f"{n}.json").write_text(json.dumps(record, indent=2))

    def check(answer):
        rows = [record | {"day": n % 4} for n, record in enumerate(records)]  # Its folder is a column.
        latest = {record["id"]: record for record in sorted(rows, key=lambda record: record["updated"])}
        assert sorted(answer.rows(), key=lambda record: record["id"]) == [latest[id] for id in sorted(latest)]

    return ["--split-size", "8Ki"], check


def thumbnails(folder):
    Image.new("RGB", (400, 200), "red").save(folder / "wide.jpg", quality=100)
    Image.new("RGB", (100, 400), "blue").save(folder / "tall.png")
    (folder / "notes.txt").write_text("no picture")

    def check(answer):
        images = {Path(path).name: Image.open(io.BytesIO(data)) for path, data in answer.files.items()}
        assert {name: (image.format, image.size, image.getpixel((4, 4))) for name, image in images.items()} == {
            "wide.png": ("PNG", (32, 16), pytest.approx((255, 0, 0), abs=2)),
            "tall.png": ("PNG", (8, 32), (0, 0, 255)),
        }
        assert answer.result == {"not a picture": 1}

    return ["--param", "size=32"], check


def kmeans(folder):
    draw = random.Random(4)
    points = [(draw.gauss(x, 1.5), draw.gauss(y, 1.5)) for x, y in draw.choices([(0, 0), (5, 5), (10, 0)], k=600)]
    (folder / "points.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in points))

    def check(answer):
        passes, previous, centres = 0, None, points[:3]
        while centres != previous:
            members = {centre: [] for centre in centres}
            for point in points:
                members[min(centres, key=lambda centre: math.dist(centre, point))].append(point)
            means = [tuple(sum(axis) / len(axis) for axis in zip(*each, strict=True)) for each in members.values()]
            passes, previous, centres = passes + 1, centres, means
        assert passes > 3
        assert answer.result == {"centres": [pytest.approx(centre) for centre in centres], "passes": passes}

    return ["--split-size", "8Ki", "--output", "-"], check


CASES = {case.__name__: case for case in (tfidf, top, dedupe, thumbnails, kmeans)}

"""Constant slices, patterns, annotations of what only a type checker imports, and a module's submodule."""

import sys
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING or sys.version_info < (3, 14):
    from collections.abc import Iterator


class Point(NamedTuple):
    x: int
    y: int = 0

    def norm(self) -> int:
        return abs(self.x) + abs(self.y)


def main(job):
    import xml.dom.minidom

    def parse(key: int, line: str) -> Iterator[tuple[str, object]]:
        match line.split():
            case ["go", x] if x in {"1", "2"}:
                yield line[1:3], Point(int(x))
            case _:
                yield line[:2], Point(len(xml.dom.minidom.parseString(line).documentElement.tagName), -1)

    points = job.pairs(enumerate(["go 2", "<abc/>"])).map(parse)
    return points.map_reduce(None, lambda key, points: [(key, [point.norm() for point in points])]).collect()

"""Runs a program of the corpus as a script: `launch.py PROGRAM sequential|workers`. Prints its result as JSON.

The sequential job is plain Python on lists, and shares no code with the engine.
"""

import copy
import functools
import json
import sys
from pathlib import Path
from types import SimpleNamespace


class Pairs:
    def __init__(self, pairs):
        self._pairs = list(pairs)

    def collect(self):
        return self._pairs

    def cache(self):
        return self

    def map(self, function):
        return Pairs(made for pair in self._pairs for made in function(*pair) or ())

    def map_reduce(self, mapper, reducer):
        groups = {}
        for key, value in (self.map(mapper) if mapper else self).collect():
            groups.setdefault(key, []).append(value)
        return Pairs((key, iter(groups[key])) for key in sorted(groups)).map(reducer)

    def reduce_by_key(self, op):
        return self.map_reduce(None, lambda key, values: [(key, functools.reduce(op, values))])

    def aggregate_by_key(self, zero, add, merge):
        return self.map_reduce(None, lambda key, values: [(key, functools.reduce(add, values, copy.deepcopy(zero)))])

    def fold(self, zero, op):
        return functools.reduce(op, (value for _, value in self._pairs), zero)


def result_of(main, how):
    if how == "sequential":
        return main(SimpleNamespace(pairs=Pairs, broadcast=lambda value: SimpleNamespace(value=value)))
    import kubereduce as kr

    try:
        return kr.run(main, workers=2, split_size=1, partitions=1).result
    except kr.ProgramError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    itself, path = sys.modules["__main__"], Path(sys.argv[1])  # Its globals must outlive its place in `sys.modules`.
    script = sys.modules["__main__"] = type(sys)("__main__")
    script.finish = lambda main: print(json.dumps(result_of(main, sys.argv[2])))
    sys.path[0] = str(path.parent)
    exec(compile(path.read_text() + "finish(main)", path, "exec"), vars(script))

"""Objects that are compared by identity: a helper's, a library's, a default argument and one of `main`."""

import dataclasses
import functools
from dataclasses import MISSING as NO_DEFAULT

from shop import MISSING, lookup

UNSET = object()


@dataclasses.dataclass
class Row:
    name: str


def known(key, item, default=UNSET):
    has_default = dataclasses.fields(Row)[0].default is not NO_DEFAULT
    yield item, (lookup(item) is not MISSING, default is UNSET, has_default)


def main(job):
    gap = object()
    items = job.pairs(enumerate(["tea", "ink", "jam"]))
    marked = items.map(lambda key, item: [(0, {"seen": gap if key else MISSING})])
    kinds = marked.map_reduce(None, lambda key, rows: [(key, [(r["seen"] is gap, r["seen"] is MISSING) for r in rows])])
    first = items.fold(UNSET, lambda a, b: b if a is UNSET else a)
    given = job.pairs([(0, [UNSET])]).map(
        functools.partial(lambda wanted, key, found: [(key, found[0] is wanted)], UNSET)
    )
    return items.map(known).collect(), kinds.collect(), first, given.collect()

"""Looks at captured functions as a worker would, with the state that they were captured with, and calls none."""

import operator
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from kubereduce.base.callables import Constructor
from kubereduce.capture.blobs import Blobs
from kubereduce.capture.scope import Scopes
from kubereduce.engine import vectorize
from kubereduce.engine.planning.explaining import Use
from kubereduce.pairs.operations import Folding, Grouping

_REDUCTIONS = {operator.add: "sum if the values are whole numbers", min: "min", max: "max"}


class Inspector:
    def __init__(self, blobs: Blobs, vectorizes: bool) -> None:
        self._blobs = blobs
        self._vectorizes = vectorizes

    def obstacle(self, blob_id: str, use: Use) -> str | None:
        with self._opened(blob_id) as captured:
            if isinstance(captured, Constructor):
                return "it is a class"
            if isinstance(captured, Folding):
                functions = [captured.merge] if use == "reduce" else [captured.add, captured.merge]
            elif isinstance(captured, Grouping):
                functions = [captured.reducer if use == "reduce" else captured.combiner]
            else:
                functions = [captured]
            role: vectorize.Role = "fold" if isinstance(captured, Folding) else use
            found = [vectorize.obstacle(each, role) for each in functions if each is not None]
        if found and not self._vectorizes:
            return "vectorize is off"
        return next(filter(None, found), "") if found else None

    def lifted(self, blob_id: str) -> str:
        with self._opened(blob_id) as grouping:
            may_lift = self._vectorizes and grouping.reducer and not grouping.sort_values
            return _REDUCTIONS.get(vectorize.lifted(grouping.reducer), "") if may_lift else ""

    @contextmanager
    def _opened(self, blob_id: str) -> Iterator[Any]:
        data = self._blobs.data(blob_id)
        assert data
        with closing(Scopes("", {})) as scopes, scopes.trial(data) as captured:
            yield captured

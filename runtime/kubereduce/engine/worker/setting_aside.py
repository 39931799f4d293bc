"""The records that one step of an attempt could not use. They leave with its result, so only a winner's count."""

from typing import Any

from kubereduce.base.errors import OutputError
from kubereduce.base.progress import Failure
from kubereduce.base.sizes import KIB
from kubereduce.engine.protocol import tasks
from kubereduce.engine.shuffle.spill import Span
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.io import formats
from kubereduce.io.formats.line_numbers import without_line_number
from kubereduce.pairs.values import dumps, weigh

_BLOCK_BYTES = 256 * KIB


class Rejects:
    def __init__(self, attempt: Attempt, counter: str) -> None:
        self._attempt, self._counter = attempt, counter
        self.count = 0
        self.first: Failure | None = None
        self._rows: list[dict[str, Any]] = []
        self._bytes = 0
        self._spilled: list[Span] = []
        attempt.cleanup.push(self._report)

    def keep(self, source: str, key: Any, value: Any, error: str, traceback: str = "") -> None:
        """As a row that `jsonl` is sure to take, so that writing it cannot fail the job at its very end."""
        fields = {"source": without_line_number(source) or None, "key": key, "value": value, "error": error}
        row = {name: _writable(each) for name, each in fields.items()} | {"traceback": traceback or None}
        self._rows.append(row)
        self._bytes += weigh([row], _BLOCK_BYTES)
        if self._bytes >= _BLOCK_BYTES:
            self._spill()

    def _spill(self) -> None:
        if self._rows:
            self._spilled += self._attempt.spill.write([dumps(([None] * len(self._rows), self._rows))])
            self._rows, self._bytes = [], 0

    def _report(self, failure: object, *_: object) -> None:
        if failure:
            return
        self._spill()
        attempt, stored = self._attempt, None
        earlier = attempt.result.set_aside or {}
        if self._spilled:
            name, blocks = f"{attempt.name}-aside-{len(earlier)}", attempt.spill.read(self._spilled)
            stored = attempt.worker.scratch.write(name, [blocks], attempt.task.inline_limit)
        attempt.result.set_aside = earlier | {self._counter: tasks.SetAside(self.count, self.first, stored)}


def _writable(value: Any) -> Any:
    try:
        formats.to_json({"field": value})
    except (OutputError, RecursionError):
        return ascii(value)
    return value

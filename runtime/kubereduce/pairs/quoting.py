"""Keys and records as messages quote them. Of a large record, the fields that the error points at are kept."""

import dis
import traceback
from collections import Counter
from itertools import islice
from typing import Any

from kubereduce.base.excerpts import distinct, excerpt, quoted_in
from kubereduce.base.tracebacks import is_ours
from kubereduce.base.wording import encodable
from kubereduce.pairs.rows import brief

_ROOM = 200  # Characters for the fields of a record.
_FIELDS_SEARCHED = 2000
_DEPTH = 4
_BRACKETS: dict[type, tuple[str, str]] = {dict: ("{", "}"), list: ("[", "]"), tuple: ("(", ")")}
_IN_THE_FUNCTION, _IN_THE_MESSAGE, _ON_THE_LINE = 1, 2, 4  # How strongly each points at a field.


def quote_key(key: Any, width: int = 120) -> str:
    """Keys that differ are quoted differently, however long they are."""
    try:
        text = repr(key)
    except ValueError:  # Python refuses to spell an integer of thousands of digits.
        text = f"<a huge {type(key).__name__} #{hash(key):x}>"
    return encodable(distinct(text, width))


def quote_record(record: Any, error: BaseException) -> str:
    return _Clues(error).quote(record, _DEPTH)


class _Clues:
    """What the error's message quotes, and the names and indexes in the code that raised it."""

    def __init__(self, error: BaseException) -> None:
        self._error = error
        self._message = " ".join(each[:2000] for each in error.args if isinstance(each, str))
        self._names: Counter[str | int] = Counter()
        for frame, line in list(traceback.walk_tb(error.__traceback__))[:20]:
            if is_ours(frame.f_code.co_filename):
                continue
            for step in dis.get_instructions(frame.f_code):
                if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and isinstance(step.argval, str | int):
                    weight = _ON_THE_LINE if step.positions and step.positions.lineno == line else _IN_THE_FUNCTION
                    self._names[step.argval] = max(self._names[step.argval], weight)

    def quote(self, value: Any, depth: int) -> str:
        if isinstance(value, str):
            is_bad_json = getattr(self._error, "doc", None) == value
            places = [getattr(self._error, "pos", 0)] if is_bad_json else quoted_in(value, self._message)
            return repr(excerpt(value, places))
        if type(value) not in _BRACKETS or not depth:
            return brief(value)
        fields = _fields(value)
        shown: dict[int, str] = {}
        for index in sorted(range(len(fields)), key=lambda index: -self._weight(*fields[index], depth - 1)):
            if len(shown) > 1 and sum(len(text) + 2 for text in shown.values()) > _ROOM:
                break
            name, field = fields[index]
            shown[index] = (f"{brief(name)}: " if type(value) is dict else "") + self.quote(field, depth - 1)
        parts = [("..., " if index and index - 1 not in shown else "") + shown[index] for index in sorted(shown)]
        if value and len(value) - 1 not in shown:
            parts.append("...")
        opening, closing = _BRACKETS[type(value)]
        return opening + ", ".join(parts) + "," * (type(value) is tuple and len(value) == 1) + closing

    def _weight(self, name: Any, value: Any, depth: int) -> int:
        weight = self._names[name]
        if type(value) in _BRACKETS and depth:
            return weight + max((self._weight(*field, depth - 1) for field in _fields(value)), default=0)
        is_quoted = isinstance(value, str) and (
            repr(value[:2000]) in self._message or (len(value) > 2 and value in self._message)
        )
        return weight + _IN_THE_MESSAGE * is_quoted


def _fields(value: Any) -> list[tuple[Any, Any]]:
    return list(islice(value.items() if type(value) is dict else enumerate(value), _FIELDS_SEARCHED))

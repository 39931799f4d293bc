"""Asking the program's `where` about a partition, before the columns of its deeper folders are known if possible."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

from kubereduce.base.errors import UsageError
from kubereduce.io.commit.partition_names import kind_of, value_of

_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
_NUMBERS = (int, float, Decimal)


class Verdict(NamedTuple):
    columns: dict[str, Any]
    is_wanted: bool
    is_complete: bool


class Where:
    def __init__(self, function: Callable[[dict[str, Any]], object]) -> None:
        if not callable(function):
            raise UsageError("where takes a function of the partition columns, such as lambda p: p['year'] >= 2025")
        self._function = function
        self.verdicts: list[Verdict] = []  # A listing holds for any function that gives these same answers.

    def wants(self, columns: dict[str, Any]) -> bool:
        return bool(self._noted(columns, is_complete=True))

    def may_want(self, columns: dict[str, Any]) -> bool | None:
        """For a folder that may have more columns below it. None if the answer depends on those."""
        return self._noted(columns, is_complete=False)

    def agrees_with(self, verdicts: list[Verdict]) -> bool:
        return all(self._ask(each.columns, each.is_complete) is each.is_wanted for each in verdicts)

    def _noted(self, columns: dict[str, Any], is_complete: bool) -> bool | None:
        if (is_wanted := self._ask(columns, is_complete)) is not None:
            self.verdicts.append(Verdict(columns, is_wanted, is_complete))
        return is_wanted

    def _ask(self, columns: dict[str, Any], is_complete: bool) -> bool | None:
        given = (_Complete if is_complete else _Partial)({name: _checked(name, v) for name, v in columns.items()})
        try:
            answer = self._answer(given, list(dict.values(given)))
            if isinstance(given, _Partial) and given.was_short:  # The function may have caught the exception.
                return None
            return bool(answer)
        except _NeedsMore:
            return None
        except Exception as error:
            if not is_complete:
                return None  # The folder may hold no file. If it does, the function is asked again.
            if isinstance(error, TypeError) and None in columns.values():
                raise UsageError(f"where failed on the partition {columns}: {error}; test for None first") from error
            raise

    def _answer(self, given: dict[str, Any], values: list[Any]) -> object:
        """A date equals its text, but cannot hash as both. One that a set did not hold is looked for again as text."""
        while True:
            answer = self._function(given)
            if not (missed := [value for value in values if isinstance(value, _Dated) and value.was_missed]):
                return answer
            for value in missed:
                value.was_missed, value.hashes_as_text = False, True


class _Dated:
    was_missed = hashes_as_text = False

    def __hash__(self) -> int:
        self.was_missed = not self.hashes_as_text
        return hash(str(self)) if self.hashes_as_text else super().__hash__()


class _NeedsMore(BaseException):
    pass


class _Complete(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        known = f"the partition columns are {', '.join(self)}" if self else "the input has no partition folders"
        raise UsageError(
            f"where asks for {name!r}, but {known}. They come from folders such as {name}=1 below the path that is "
            "read; test other columns in map"
        )


class _Partial(dict[str, Any]):
    """Any use that a further column could change ends the call."""

    was_short = False

    def _give_up(self, *_: object) -> NoReturn:
        self.was_short = True
        raise _NeedsMore

    __missing__ = __iter__ = __reversed__ = __len__ = __eq__ = __ne__ = __or__ = __ror__ = __repr__ = _give_up
    keys = values = items = copy = pop = popitem = setdefault = _give_up

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or self._give_up()

    def get(self, name: str, default: Any = None) -> Any:
        return self[name]


def _checked(column: str, value: Any) -> Any:
    """The value, such that comparing it with another type is an error and does not quietly rule everything out.

    A date compares with text as its own text does, so that one `where` fits a table whoever wrote it.
    """
    if type(value) not in _CHECKED:
        return value
    kind = _CHECKED[type(value)]
    checked = kind.fromisoformat(value.isoformat()) if isinstance(value, date) else kind(value)
    checked.column = column
    return checked


def _comparison(kind: type, name: str) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Any) -> Any:
        if isinstance(self, date) and isinstance(other, str):
            return getattr(str(self), name)(other.replace("T", " "))
        answer = getattr(kind, name)(self, other)
        if answer is True and name == "__eq__":
            self.was_missed = False
        if (
            answer is NotImplemented
            and (wanted := kind_of(other))
            and (kind not in _NUMBERS or wanted in ("str", "date"))
        ):
            raise UsageError(
                f"where compares {self.column}, which is the {kind.__name__} {str(self)!r}, with {other!r}: "
                f"compare it with its own type, or set types {self.column}:{wanted}"
            )
        return answer

    return compare


def _checking(kind: type) -> Any:
    methods: dict[str, Any] = {name: _comparison(kind, name) for name in _COMPARISONS}
    methods["__reduce_ex__"] = lambda self, _: (value_of, (str(self), kind.__name__.lower()))
    bases = (_Dated, kind) if issubclass(kind, date) else (kind,)
    return type(kind.__name__, bases, methods | {"__hash__": bases[0].__hash__, "column": "a value"})


_CHECKED = {kind: _checking(kind) for kind in (str, date, datetime, *_NUMBERS)}

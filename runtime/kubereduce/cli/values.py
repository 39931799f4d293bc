"""The kinds of value that flags take: how each is checked, and what the shell offers for it."""

import glob
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import quantity

_BUCKET_SETTINGS = ("endpoint", "credentials", "region", "ca-bundle", "real-name")
_BUCKET_SWITCHES = ("anonymous", "requester-pays")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Value(click.ParamType[Any]):
    def __init__(self, name: str, read: Callable[[str], Any] = str, words: Sequence[str] = (), files: bool = False):
        self.name, self._read, self._words, self._files = name, read, words, files

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"[{'|'.join(self._words)}]" if self._words and not self._files else self.name

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._read(value)
        except UsageError as error:
            self.fail(str(error), param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        words = [CompletionItem(word) for word in self._words if word.startswith(incomplete)]
        if self._files and (not words or glob.glob(f"{glob.escape(incomplete)}*")):  # A shell offers one or the other.
            return [CompletionItem(incomplete, type="file")]
        return words


def at_least(minimum: int) -> Value:
    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise UsageError(f"expected a whole number, {minimum} or more, not {text!r}")
        return int(text)

    return Value("N", read)


def path(name: str = "PATH", words: Sequence[str] = ()) -> Value:
    return Value(name, _path, words, files=True)


def _path(text: str) -> str:
    if not text:  # Most likely an unset shell variable, and it would mean the working folder.
        raise UsageError("the path is empty")
    return text


def _input_path(text: str) -> str:
    if text == "-":
        raise UsageError("standard input cannot be split or read twice: save it to a file")
    return _path(text)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise UsageError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _bucket(text: str) -> object:
    from kubereduce.io.storage import BucketConfig  # Help and completion do without it.

    name, *settings = text.split(",")
    name = name.removeprefix("s3://").rstrip("/")
    if not name or set(name) & set("=/:"):
        raise UsageError("write the bucket's name first, as in archive,endpoint=https://host,credentials=NAME")
    fields: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if key in _BUCKET_SWITCHES and not equals:
            fields[key.replace("-", "_")] = True
        elif key in _BUCKET_SETTINGS and value:
            fields[key.replace("-", "_")] = _text_of_file(value) if key == "ca-bundle" else value
        else:
            known = ", ".join([*(f"{each}=..." for each in _BUCKET_SETTINGS), *_BUCKET_SWITCHES])
            raise UsageError(f"cannot use the setting {key!r}: a bucket takes {known}")
    return BucketConfig(name, **fields)


def _moment(text: str) -> date:
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(text)
    raise UsageError(f"expected a date such as 2025-01-31, or a time such as 2025-01-31T02:30, not {text!r}")


def _seconds(text: str) -> int:
    if not (text[:-1].isdecimal() and text[-1] in _UNITS):
        raise UsageError(f"expected a whole number of seconds, minutes, hours or days, such as 14d, not {text!r}")
    return int(text[:-1]) * _UNITS[text[-1]]


def _text_of_file(name: str) -> str:
    try:
        return Path(name).read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read {name}: {error}") from error


AGE = Value("AGE", _seconds)
BUCKET = Value("NAME,K=V...", _bucket)
INPUT_PATHS = Value("PATH...", _input_path, files=True)
MOMENT = Value("TIME", _moment)
SIZE = Value("SIZE", quantity)
TEXT_OF_FILE = Value("FILE", _text_of_file, files=True)
# The settings of a flag that is repeated to make a dict.
ASSIGNMENTS: dict[str, Any] = {
    "type": Value("K=V", _assignment),
    "multiple": True,
    "callback": lambda ctx, param, pairs: dict(pairs or ()),
}

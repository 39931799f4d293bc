"""Settings of the whole process that change what code does: they hold in a task as they did where it was captured.

A worker gets a file's top level by running it. This table covers what `main`, a script or a notebook sets. Only what
differs from Python's default travels, so a library that `main` happens to import does not change a stage's fingerprint.
"""

import contextlib
import decimal
import functools
import importlib
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable
from operator import getitem
from typing import Any, NamedTuple

Settings = dict[str, Any]

_SET_BY_LIBRARIES = ("_RJEM_MALLOC_CONF",)
_DECIMAL_FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_NUMPY_PRINTING = {"precision": 8, "threshold": 1000, "linewidth": 75, "suppress": False, "legacy": False}
_VARIABLE = "$"


class _Setting(NamedTuple):
    module: str
    default: Any
    get: Callable[[Any], Any]
    set: Callable[[Any, Any], Any]


def _decimal_fields(context: decimal.Context) -> Settings:
    traps = sorted((trap for trap, on in context.traps.items() if on), key=repr)
    return {name: getattr(context, name) for name in _DECIMAL_FIELDS} | {"traps": traps}


def _strict_filters(_: Any) -> list[Any] | None:
    """Libraries add filters as they are imported, so the list counts only once the program has made its own rules."""
    filters = [each for each in warnings.filters if each[2].__module__ == "builtins"]
    is_programs = any(action == "error" or (category is Warning and not text) for action, text, category, *_ in filters)
    return filters if is_programs else None


def _set_filters(_: Any, filters: list[Any] | None) -> None:
    kept = [each for each in warnings.filters if each[0] != "error" and (each[2] is not Warning or each[1])]
    warnings.resetwarnings()
    warnings.filters.extend([*(filters or ()), *(each for each in kept if each not in (filters or ()))])  # type: ignore[attr-defined]


def _loggers(_: Any) -> Settings:
    """Levels, and the handlers that `basicConfig` makes."""
    loggers = {"root": logging.root, **logging.root.manager.loggerDict}
    described = {
        name: (logger.level, logger.propagate, [each for each in map(_handler_fields, logger.handlers) if each])
        for name, logger in loggers.items()
        if isinstance(logger, logging.Logger)
    }
    return {name: fields for name, fields in described.items() if fields != _unset_logger(name)}


def _unset_logger(name: str) -> tuple[int, bool, list[Any]]:
    return logging.WARNING if name == "root" else logging.NOTSET, True, []


def _handler_fields(handler: logging.Handler) -> tuple[Any, ...] | None:
    if type(handler) not in (logging.StreamHandler, logging.FileHandler):
        return None
    formatter = handler.formatter or logging.Formatter()
    style = {logging.StrFormatStyle: "{", logging.StringTemplateStyle: "$"}.get(type(formatter._style), "%")
    return getattr(handler, "baseFilename", None), handler.level, formatter._fmt, formatter.datefmt, style


def _set_loggers(module: Any, wanted: Settings) -> None:
    for name in {*_loggers(module), *wanted}:
        logger = logging.getLogger(name)
        level, logger.propagate, handlers = wanted.get(name, _unset_logger(name))
        logger.setLevel(level)
        for handler in [each for each in logger.handlers if _handler_fields(each) not in (None, *handlers)]:
            logger.removeHandler(handler)
        for fields in [each for each in handlers if each not in map(_handler_fields, logger.handlers)]:
            path, level, *format = fields
            handler = logging.FileHandler(path, delay=True) if path else logging.StreamHandler()
            handler.setLevel(level)
            handler.setFormatter(logging.Formatter(*format))
            logger.addHandler(handler)


def _dialects(csv: Any) -> Settings:
    fields = ("delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting", "skipinitialspace")
    names = sorted(set(csv.list_dialects()) - {"excel", "excel-tab", "unix"})
    return {name: {field: getattr(csv.get_dialect(name), field) for field in fields} for name in names}


def _pandas_options(_: Any) -> Settings:
    """Those that differ from their defaults. The public API cannot list them."""
    config = sys.modules["pandas._config.config"]
    options = ((name, it.defval) for name, it in config._registered_options.items())
    current = (
        (name, default, functools.reduce(getitem, name.split("."), config._global_config)) for name, default in options
    )
    return {name: value for name, default, value in current if value != default}


def _set_pandas_options(pandas: Any, wanted: Settings) -> None:
    with warnings.catch_warnings(action="ignore"):  # `main` has been told which are deprecated.
        for name in _pandas_options(pandas):
            pandas.reset_option(name)
        for name, value in wanted.items():
            pandas.set_option(name, value)


def _locale(category: str) -> _Setting:
    return _Setting(
        "locale",
        "C",
        lambda module: module.setlocale(getattr(module, category)),
        lambda module, name: module.setlocale(getattr(module, category), name),
    )


def _accessors(module: str, default: Any, getter: str, setter: str) -> _Setting:
    return _Setting(module, default, lambda it: getattr(it, getter)(), lambda it, value: getattr(it, setter)(value))


_TABLE = {
    "decimal": _Setting(
        "decimal",
        _decimal_fields(decimal.Context()),
        lambda _: _decimal_fields(decimal.getcontext()),
        lambda _, fields: decimal.setcontext(decimal.Context(**fields)),
    ),
    "numpy errors": _Setting(
        "numpy",
        {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"},
        lambda numpy: numpy.geterr(),
        lambda numpy, modes: numpy.seterr(**modes),
    ),
    "numpy printing": _Setting(
        "numpy",
        _NUMPY_PRINTING,
        lambda numpy: {name: value for name, value in numpy.get_printoptions().items() if name in _NUMPY_PRINTING},
        lambda numpy, options: numpy.set_printoptions(**options),
    ),
    "pandas": _Setting("pandas", {}, _pandas_options, _set_pandas_options),
    "warnings": _Setting("warnings", None, _strict_filters, _set_filters),
    "loggers": _Setting("logging", {}, _loggers, _set_loggers),
    "logging disabled": _Setting(
        "logging", 0, lambda _: logging.root.manager.disable, lambda _, to: logging.disable(to)
    ),
    "dialects": _Setting(
        "csv", {}, _dialects, lambda csv, dialects: [csv.register_dialect(name, **it) for name, it in dialects.items()]
    ),
    **{category: _locale(category) for category in ("LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME")},
    "field size": _accessors("csv", 131072, "field_size_limit", "field_size_limit"),
    "first weekday": _accessors("calendar", 0, "firstweekday", "setfirstweekday"),
    "recursion": _accessors("sys", 1000, "getrecursionlimit", "setrecursionlimit"),
    "digits": _accessors("sys", sys.get_int_max_str_digits(), "get_int_max_str_digits", "set_int_max_str_digits"),
    "socket time-out": _accessors("socket", None, "getdefaulttimeout", "setdefaulttimeout"),
}


class Start:
    """The process before the program ran. Workers start alike, or differ for a reason, as pods' variables do."""

    def __init__(self) -> None:
        self._environment = _environment()
        self._folder = os.getcwd()
        self._path = list(sys.path)

    def changes(self) -> Settings:
        loaded = {name: each.get(module) for name, each in _TABLE.items() if (module := sys.modules.get(each.module))}
        settings = {name: value for name, value in loaded.items() if value != _TABLE[name].default}
        changed = {os.fsdecode(name) for name, _ in _environment().items() ^ self._environment.items()}
        settings |= {_VARIABLE + name: os.environ.get(name) for name in sorted(changed.difference(_SET_BY_LIBRARIES))}
        if (folder := os.getcwd()) != self._folder:
            settings["folder"] = folder
        if added := [entry for entry in sys.path if entry not in self._path]:
            settings["path"] = added
        return settings


def _environment() -> dict[Any, Any]:
    """Undecoded where possible: decoding it would be a third of a capture's time."""
    return dict(getattr(os.environ, "_data", os.environ))


class Ambient:
    """The settings of a worker, while it runs one task."""

    def __init__(self) -> None:
        self._active: Settings | None = None
        self._before: Settings = {}

    def switch(self, settings: Settings | None) -> None:
        """None puts back what there was, whatever the task itself has set since."""
        if settings == self._active:
            return
        for name, value in self._before.items():
            _exchange(name, value)
        self._active, self._before = settings, {}
        if settings is not None:
            defaults = {name: each.default for name, each in _TABLE.items() if sys.modules.get(each.module)}
            for name, value in (defaults | settings).items():
                self._before[name] = _exchange(name, value)


def _apply_zone() -> None:
    if hasattr(time, "tzset"):
        time.tzset()
    else:  # Some builds, such as conda-forge's 3.11 for Arm, lack it. In C, `mktime` calls it.
        time.mktime(time.localtime())


def _exchange(name: str, value: Any) -> Any:
    """Sets one, and returns what it was."""
    before: Any
    if name == "path":
        sys.path[:0] = [entry for entry in value if entry not in sys.path]
        return []
    if name == "folder":
        before = os.getcwd()
        with contextlib.suppress(FileNotFoundError):  # It may be one that `main` made, in another pod.
            os.chdir(value)
    elif name.startswith(_VARIABLE):
        before = os.environ.pop(name[1:], None)
        if value is not None:
            os.environ[name[1:]] = value
        _apply_zone()
    else:
        setting = _TABLE[name]
        module = sys.modules.get(setting.module) or importlib.import_module(setting.module)
        if (before := setting.get(module)) != value:
            setting.set(module, value)
    return before

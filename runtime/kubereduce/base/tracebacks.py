"""An exception as its user should see it: their frames, and none of ours."""

import os
import traceback
from itertools import dropwhile
from types import TracebackType

from kubereduce.base.errors import KubereduceError
from kubereduce.base.progress import Failure
from kubereduce.base.wording import encodable

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_BUILT_INS = _PACKAGE + "programs"
_STANDARD_LIBRARY = os.path.dirname(traceback.__file__) + os.sep
_IMPORTER = "<frozen importlib"
_MAX_MESSAGE = 2000
_MAX_TRACEBACK = 8000


def describe(error: BaseException, place: str = "") -> Failure:
    """`place` says where in the data it happened."""
    if isinstance(error, KubereduceError):
        reason, what = type(error).__name__, str(error)
    elif isinstance(error, KeyboardInterrupt):
        reason, what = "Interrupted", "the job was stopped by Ctrl-C or a signal"
    else:
        reason = "OutOfMemory" if isinstance(error, MemoryError) else "Exception"
        what = traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0]
        what = what.strip().partition("\n")[0]
    message = what[:_MAX_MESSAGE] + (f" ({place})" if place else "")
    if hint := _hint(error):
        message += f". {hint}"
    return Failure(reason, encodable(message), traceback=encodable(_user_traceback(error)[-_MAX_TRACEBACK:]))


def _hint(error: BaseException) -> str | None:
    """For the mistakes of a first program."""
    if isinstance(error, ModuleNotFoundError):
        return "Ship a helper module with --file or spec.files, and declare a package in a `# /// script` header"
    if isinstance(error, AttributeError) and type(error.obj).__module__.startswith("kubereduce.api."):
        return f"It has {', '.join(name for name in dir(error.obj) if not name.startswith('_'))}"
    if _is_wrong_signature(error) and ".__init__()" in str(error):
        return (
            "map and map_batches build a class once, with the arguments of a functools.partial or with none. "
            "Any other operation calls it as a function"
        )
    if _is_wrong_signature(error):
        return (
            "A mapper takes (key, value), as filter's function does. A reducer takes (key, values), an operation two "
            "values, and the function of map_values, key_by or top one value"
        )
    if type(error).__name__ == "BdbQuit":
        return "The debugger was left, or had no terminal: a breakpoint needs --debug"
    return None


def _is_wrong_signature(error: BaseException) -> bool:
    """Whether our own call of the user's function was refused."""
    if not isinstance(error, TypeError) or "positional argument" not in str(error):
        return False
    return all(is_ours(frame.f_code.co_filename) for frame, _ in list(traceback.walk_tb(error.__traceback__))[-1:])


def present(error: KubereduceError) -> None:
    """Readies `error` for a caller in Python: it loses our frames."""
    kept = None
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not is_ours(frame.f_code.co_filename) and not _is_pythons(frame.f_code.co_filename):
            kept = TracebackType(kept, frame, frame.f_lasti, line)
    error.__traceback__ = kept
    if error.failure and error.failure.task not in error.failure.message:
        error.add_note(f"In {error.failure.task}.")


def _user_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    if isinstance(error, KubereduceError):
        # The message says it all, so only point at the line of the program, if that is the user's.
        own = [frame for frame in report.stack if not frame.filename.startswith(_BUILT_INS)]
        return "".join(traceback.format_list(_user_frames(own)[:1]))
    # An error with no frame of the user's may be ours, and then its last frame is all there is to go on.
    blameless = isinstance(error, SyntaxError) or _is_wrong_signature(error)
    blameless |= isinstance(error.__cause__, StopIteration) and isinstance(error, RuntimeError)
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = _user_frames(link.stack) or ([] if blameless else link.stack[-1:])
        link = link.__cause__ or link.__context__
    return "".join(report.format())


def _user_frames(stack: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    """Python's own count only once the user's code has called them."""
    frames = (frame for frame in stack if not is_ours(frame.filename) and not frame.filename.startswith(_IMPORTER))
    return list(dropwhile(lambda frame: _is_pythons(frame.filename), frames))


def is_ours(filename: str) -> bool:
    return filename.startswith(_PACKAGE) and os.path.dirname(filename) != _BUILT_INS


def is_users(filename: str) -> bool:
    return not (is_ours(filename) or _is_pythons(filename) or "-packages" in filename or filename == "<string>")


def _is_pythons(filename: str) -> bool:
    return filename.startswith((_STANDARD_LIBRARY, "<frozen ")) and "-packages" not in filename

"""An exception as its user should see it: their frames, and none of ours."""

import os
import traceback

from kubereduce.errors import KubereduceError
from kubereduce.protocol.progress import Failure

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_BUILT_INS = _PACKAGE + "programs" + os.sep
_MAX_MESSAGE = 2000
_MAX_TRACEBACK = 8000


def describe(error: BaseException, place: str = "") -> Failure:
    """`place` says where in the data it happened."""
    if isinstance(error, KubereduceError):
        reason, what = type(error).__name__, str(error)
    else:
        reason = "OutOfMemory" if isinstance(error, MemoryError) else "Exception"
        what = traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0]
        what = what.strip().partition("\n")[0]
    message = what[:_MAX_MESSAGE] + (f" ({place})" if place else "")
    if isinstance(error, ModuleNotFoundError):
        message += ". Ship a helper module with --file or spec.files, and declare a package in a `# /// script` header"
    return Failure(reason, _printable(message), traceback=_printable(_user_traceback(error)[-_MAX_TRACEBACK:]))


def _user_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    if isinstance(error, KubereduceError):
        # The message says it all, so only point at the line of the program.
        return "".join(traceback.format_list([frame for frame in report.stack if not _is_ours(frame)][:1]))
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = [frame for frame in link.stack if not _is_ours(frame)] or link.stack[-1:]
        link = link.__cause__ or link.__context__
    return "".join(report.format())


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(_PACKAGE) and not frame.filename.startswith(_BUILT_INS)


def _printable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()

"""Runs a streaming command so that no stage of a pipeline in it can fail unseen.

A shell reports only a pipeline's last stage, which would commit the output of a mapper that crashed halfway. `pipefail`
is no cure: it changes what `&&` and `if` do, and is forgotten at the next `;`. So traps, which subshells inherit, write
the statuses of each pipeline that had a failure to a file, and the command itself behaves as in any shell.
"""

import re
import shlex
import shutil
import signal
from collections.abc import Iterable

from kubereduce.base.errors import UsageError

# A grep inside a pipeline ends with this in place of 1, which tells "no match" from a crash and is false all the same.
_NO_MATCH = 213
_CUT_OFF = 128 + signal.SIGPIPE
_GREP = r"(?:[\w./-]*/)?(?:(?:bz|xz|lz|z|zstd|zip)?[efr]?grep|pcre2?grep|ggrep|ugrep|rg|ag|ack)"
_GREPS = re.compile(rf"(?<![\w./-]){_GREP}(?![\w./=-])")
# Signs of a reader that stops early. Without one, a broken pipe may be a lost connection, and the output short.
_STOPS_EARLY = re.compile(
    r"\bg?head\b|\|.*(\b(exit|break|read|readline|islice|cmp)\b|\bsed [^|]*[\d/;{ $][qQ]\b"
    r"|(grep|\brg)\b[^|]* (-\w*[qml]|--quiet|--max-count))",
    re.DOTALL,
)
_LAUNCHERS = ["env", "nice", "stdbuf", "timeout"]  # They end as the command that they start does.
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_IN_A_SHELL = re.compile(r"""\s*(?:/usr)?(?:/bin/)?(bash|sh) +-c +((?:'[^']*'|"[^"$`]*"|\\')+)\s*""")

# DEBUG comes before every command, and EXIT after a subshell's last. They pass over the last stage, which the command
# may be testing. ERR comes only if it is not. A command outside a pipeline follows the shell's rules, short of a crash.
_WATCH = """
__kr_note() { local IFS=' '; echo "$*" >&217; }
__kr_before() {
    [[ $__kr_shell == "${BASHPID-$BASH_SUBSHELL}" ]] || {
        __kr_shell=${BASHPID-$BASH_SUBSHELL}
        trap '__kr_before "${PIPESTATUS[@]}"' EXIT
    }
    (( $# == 1 )) || [[ "${*:1:$#-1}" != *[1-9]* ]] || __kr_note "${@:1:$#-1}"
}
__kr_failed() { (( $# == 1 && $1 <= 128 )) || __kr_note "$@"; }
__kr_shell=
set -o functrace -o errtrace
trap '__kr_failed "${PIPESTATUS[@]}"' ERR
"""
_WATCH_PIPELINES = """trap '__kr_before "${PIPESTATUS[@]}"' DEBUG"""  # It slows a loop in the shell, so only if needed.
_MARK_NO_MATCH = """
__kr_grep() {{
    command "$@" && return
    local status=$? word
    [[ $status == 1 && ${{BASHPID-}} != "$$" ]] && for word; do
        case $word in {names}) return {no_match};; esac
    done
    return $status
}}
"""
_SCRIPT = """exec 217>&{notes} {notes}>&-; eval "$1"; shift; {{ {command}

}}
__kr_end="$? ${{PIPESTATUS[*]}}"
case $__kr_end in {excused}) exit 0;; *) exit "${{__kr_end%% *}}";; esac"""


def arguments_for(command: str, notes: int) -> list[str]:
    """What to execute. `notes` is the descriptor of a file for `failed_status` to read afterwards."""
    command = _unwrapped(command)
    bash = shutil.which("bash")
    if not bash:
        if _has_pipeline(command):
            raise UsageError(f"`{command}` is a pipeline, and only bash shows when a stage of one fails: install bash")
        return ["/bin/sh", "-c", command]
    prelude = _WATCH + _WATCH_PIPELINES * ("|" in command)
    excused = f'"{_CUT_OFF} "*" 0"'  # Under the command's own pipefail. The notes say whether it was cut off.
    if "|" in command and (greps := sorted(set(_GREPS.findall(command)))):
        wrappers = "".join(f'function {name} {{ __kr_grep {name} "$@"; }}\n' for name in greps + _LAUNCHERS)
        prelude = _MARK_NO_MATCH.format(names="|".join(greps), no_match=_NO_MATCH) + wrappers + prelude
        excused += f'|"{_NO_MATCH} "*'
        command = re.sub(_QUOTED + r"|\$\?", _with_usual_status, command)
    script = _SCRIPT.format(notes=notes, command=command, excused=excused)
    return [bash, "-c", script, "bash", prelude]


def failed_status(command: str, status: int, notes: Iterable[bytes], broken_pipes: int) -> int:
    """The status of the first stage that failed, or else the command's own.

    A writer whose reader has had enough, as `head` does, is killed by SIGPIPE. Python and a few others ignore that
    signal, report a broken pipe and exit with 1 or 120, so each such report excuses one stage of a pipeline.
    """
    cuts_off = bool(_STOPS_EARLY.search(command))
    excused = {0, _NO_MATCH * bool(_GREPS.search(command)), _CUT_OFF * cuts_off}
    failed = []
    for note in notes:
        failures = [stage for stage in map(int, note.split()) if stage not in excused]
        if len(failures) > broken_pipes * cuts_off or not set(failures) <= {1, 120}:
            failed += failures
    if status:
        failed.append(1 if status == _NO_MATCH and status in excused else status)
    return min(failed, key=lambda stage: stage == _CUT_OFF, default=0)  # A broken pipe is seldom the cause.


def advice(command: str, status: int) -> str:
    if status == 1 and not _has_pipeline(command) and _GREPS.search(command):
        return " (so does a grep that finds nothing: to allow that, add `| cat` after it)"
    if status == _CUT_OFF:
        return " (a broken pipe: if the next stage stops early on purpose, write it as `{ stage; cat >/dev/null; }`)"
    return ""


def _has_pipeline(command: str) -> bool:
    return "|" in re.sub(_QUOTED, "", command).replace("||", "")


def _unwrapped(command: str) -> str:
    """Hadoop has no shell, so a pipeline from there comes inside `bash -c`. The `echo` of `sh` is not always bash's."""
    inner = _IN_A_SHELL.fullmatch(command)
    if not inner or (inner[1] == "sh" and re.search(r"echo[^|;&]*\\", command)):
        return command
    return shlex.split(inner[2])[0]


def _with_usual_status(token: re.Match[str]) -> str:
    """So that `grep x || test $? = 1` sees the 1 that it expects."""
    if token[0][0] in "'\\":
        return token[0]
    return re.sub(r"(?<!\\)\$\?", f"$(($?=={_NO_MATCH}?1:$?))", token[0])

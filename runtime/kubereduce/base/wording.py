"""Quantities and names, as messages and the report show them."""

import os


def encodable(text: str) -> str:
    """Text that can be sent as UTF-8, which a file's name need not be."""
    return text.encode("utf-8", "backslashreplace").decode()


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_duration(seconds: float) -> str:
    if seconds < 9.995:
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def placed(name: str, filename: str, line: int) -> str:
    """`tokenise (job.py:12)`, or without a name just `job.py:12`."""
    place = f"{os.path.basename(filename)}:{line}"
    return encodable(f"{name} ({place})" if name else place)


def step_name(steps: list[str]) -> str:
    """What a stage runs, in a few words."""
    return ", ".join(steps) if len(steps) < 3 else f"{steps[0]} and {len(steps) - 1:,} more"

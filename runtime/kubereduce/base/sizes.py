"""Byte counts as Kubernetes spells them."""

import re
from decimal import Decimal

from kubereduce.base.errors import UsageError

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(i?))?B?", re.IGNORECASE)


def parse_size(size: int | str) -> int:
    """The bytes in `64Mi`, `1.5G` or `4096`."""
    if match := _SIZE.fullmatch(str(size).strip()):
        number, prefix, binary = match.groups()
        power = "KMGT".index(prefix.upper()) + 1 if prefix else 0
        if count := int(Decimal(number) * (1024 if binary else 1000) ** power):
            return count
    raise UsageError(f"{size!r} is not a size: write a positive number of bytes, or one such as 64Mi or 1Gi")


def format_size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}" if count >= 1000 else f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def quantity(size: str | int) -> str | int:
    """As a resource spells it."""
    count, units = parse_size(size), {"Gi": GIB, "Mi": MIB, "Ki": KIB}
    return next((f"{count // unit}{suffix}" for suffix, unit in units.items() if count % unit == 0), count)

"""Long text cut down to the parts that matter: where it is at fault, or where it differs from its like."""

import hashlib
import re
from collections.abc import Iterable, Sequence

_GAP = "..."
_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1""")


def excerpt(text: str, places: Iterable[int], width: int = 120) -> str:
    """Its start, its end and what surrounds each of `places`, in about `width` characters."""
    if len(text) <= width:
        return text
    middles = set(places)
    reach = width // (2 + 2 * len(middles))
    shown, end = text[:reach], reach
    for middle in [*sorted(middles), len(text)]:
        start = middle - reach
        shown += _GAP + text[start : middle + reach] if start > end + len(_GAP) else text[end : middle + reach]
        end = max(end, middle + reach)
    return shown


def quoted_in(text: str, message: str) -> list[int]:
    """Where `text` has the first thing that `message` quotes from it, preferably as a word of its own."""
    for _, quoted in _QUOTED.findall(message[:2000]):
        if found := re.search(rf"(?<!\w){re.escape(quoted)}(?!\w)", text) or re.search(re.escape(quoted), text):
            return [found.start()]
    return []


def distinct(text: str, width: int) -> str:
    """Text that had to be cut ends in a digest of the whole, so that no two look the same."""
    if len(text) <= width:
        return text
    return f"{excerpt(text, (), width)} #{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()[:8]}"


def _parting(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def told_apart(texts: Sequence[str], width: int) -> list[str]:
    """Each with the places where it first differs from each of the others."""
    shown = [excerpt(text, [_parting(text, other) for other in texts if other != text], width) for text in texts]
    return shown if len(set(shown)) == len(set(texts)) else list(texts)

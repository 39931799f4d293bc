"""NumPy's values as Python's, for the writers. NumPy itself is never imported."""

from typing import Any

from kubereduce.errors import OutputError


def is_numpy(kind: type) -> bool:
    return kind.__module__ == "numpy"


def from_numpy(value: Any) -> Any:
    """A NumPy scalar or array as Python's own. `tolist` alone would turn a time in nanoseconds into a bare integer."""
    if value.dtype.kind in "mM" and value.dtype.name.endswith("[ns]"):
        coarse = value.astype(value.dtype.name.replace("[ns]", "[us]"))
        if ((coarse != value) & (value == value)).any():
            raise OutputError(
                f"no output format holds the nanoseconds of {value!r:.80}: round it, or convert it to str"
            )
        value = coarse
    return value.tolist()

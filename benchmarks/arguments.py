"""Types of the benchmarks' command-line arguments."""


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)

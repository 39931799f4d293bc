"""The output that `submit` gives a job that has none, to hold its pairs until they are printed."""

PRINTED = "_stdout"  # An output of this name is scratch even once committed.


def is_for_printing(output: str) -> bool:
    return output.rstrip("/").endswith(f"/{PRINTED}")

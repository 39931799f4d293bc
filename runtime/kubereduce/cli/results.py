"""What a job leaves on standard output."""

from kubereduce.cli.console import write_line
from kubereduce.io.formats import to_json


def print_result(value: object) -> None:
    """What `main` returned, as the last line."""
    if value is not None:
        write_line(to_json(value))

"""Files in and out: listing the input, cutting it into splits, reading records and writing parts.

Every record is read exactly once at any split size, and a fault is reported with its file and position.
"""

from kubereduce.io.formats.finishing import finished_parts
from kubereduce.io.formats.listing import InputFile, data_size, list_input
from kubereduce.io.formats.options import INPUT_FORMATS, ReadOptions, read_options
from kubereduce.io.formats.output_formats import OUTPUT_FORMATS, OutputFormat, Written, output_format
from kubereduce.io.formats.reading import read_split
from kubereduce.io.formats.source import OnWorkers
from kubereduce.io.formats.splits import Split, count_splits, plan_splits
from kubereduce.io.formats.where import Where
from kubereduce.io.formats.writers.json_text import to_json
from kubereduce.io.formats.writing import concatenate, write_part

__all__ = [
    "INPUT_FORMATS",
    "OUTPUT_FORMATS",
    "InputFile",
    "OnWorkers",
    "OutputFormat",
    "ReadOptions",
    "Split",
    "Where",
    "Written",
    "concatenate",
    "count_splits",
    "data_size",
    "finished_parts",
    "list_input",
    "output_format",
    "plan_splits",
    "read_options",
    "read_split",
    "to_json",
    "write_part",
]

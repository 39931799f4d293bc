"""Sort lines as `LC_ALL=C sort` does. The part files, read in order, are the sorted text."""

import kubereduce as kr


def main(job: kr.Job, reverse: bool = False) -> None:
    lines = job.read(format="text").map_batches(lambda frame: frame.select(key="line", value=None))
    lines.sort_by_key(reverse=reverse).write(format=job.output_format or "text")

# /// script
# dependencies = ["pillow"]
# ///
"""A small PNG file for each picture."""

from pathlib import PurePath

from imaging import thumbnail
from PIL import UnidentifiedImageError

import kubereduce as kr


def main(job: kr.Job, size: int = 64) -> dict:
    def shrink(path, data):
        try:
            yield PurePath(path).stem + ".png", thumbnail(data, size)
        except UnidentifiedImageError:
            kr.count("not a picture")

    job.read(format="files").map(shrink).write(format="files")
    return job.counters

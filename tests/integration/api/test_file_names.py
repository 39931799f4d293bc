"""A local file's name is any bytes."""

import os
from pathlib import Path

import kubereduce as kr


def test_a_file_name_need_not_be_utf_8(tmp_path):
    name = os.fsdecode(os.fsencode(tmp_path) + b"/x\xff.jsonl")
    Path(name).write_text("1\n{\n")
    done = kr.run(lambda job: job.read(max_bad_records=1).collect(), input=str(tmp_path), workers=1)
    assert done.result == [(name, 1)]
    assert "x\\udcff.jsonl" in done.warnings[0]

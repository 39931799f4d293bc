"""What an error advises works when it is followed."""

import gzip
import json
import re
import shutil
import subprocess

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubereduce.base.errors import InputError, OutputError
from kubereduce.io.formats.readers import text
from tests.support.files import WHOLE, frames, pairs, records, save, write_parts
from tests.support.packing import table_of, tar_of, zip_of

TABLE = pa.table({"a": ["café"]})


def advice(pattern, function, *args, **options):
    with pytest.raises((InputError, OutputError), match=pattern) as caught:
        function(*args, **options)
    return re.search(pattern, str(caught.value))[1]


@pytest.mark.parametrize("encoding", [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")])
@pytest.mark.parametrize("extension", ["txt", "csv", "json", "jsonl"])
def test_the_encoding_that_a_file_looks_like(tmp_path, extension, encoding):
    content = "name\ncafé\n" if extension == "csv" else '{"name": "café"}\n'
    path = save(tmp_path / f"a.{extension}", content.encode(encoding))
    advised = advice(r"looks like (\S+)", records, path)
    assert records(path, encoding=advised) == records(save(path, content))


@pytest.mark.parametrize(
    "content",
    [*(table_of(format, TABLE) for format in ("parquet", "orc", "arrow", "arrows", "avro")), b'{\n"a": "caf\\u00e9"}'],
    ids=lambda content: content[:4].hex(),
)
def test_another_format(tmp_path, content):
    path = save(tmp_path / "a.jsonl", content)
    assert records(path, format=advice(r"set format (\w+)", records, path)) == [{"a": "café"}]


@pytest.mark.parametrize(
    "content",
    [gzip.compress(b"line"), tar_of({"a": b"line"}), tar_of({"a": b"line"}, "xz"), zip_of({"a": b"line"})],
    ids=["gz", "tar", "txz", "zip"],
)
def test_another_extension(tmp_path, content):
    extensions = ""
    for _ in range(1 + content.startswith(b"\xfd7z")):
        extensions = advice(r"the extension (\.\w+)", records, save(tmp_path / f"a{extensions}", content)) + extensions
    assert records(save(tmp_path / f"a{extensions}", content)) == ["line"]


def test_no_extension_is_advised_for_data_that_was_compressed_twice(tmp_path):
    with pytest.raises(InputError, match="compressed twice"):
        records(save(tmp_path / "a.gz", gzip.compress(gzip.compress(b"line"))))


@pytest.mark.skipif(
    not shutil.which("tar") or b"GNU" not in subprocess.check_output(["tar", "--version"]), reason="no GNU tar"
)
def test_packing_links_as_files(tmp_path):
    first = save(tmp_path / "in/a", "line")
    (tmp_path / "in/b").hardlink_to(first)
    (tmp_path / "in/c").symlink_to("a")

    def packed(*flags):
        subprocess.run(["tar", *flags, "-cf", "a.tar", "in"], cwd=tmp_path, check=True)
        return records(tmp_path / "a.tar")

    assert packed(*advice("with tar (.*)", packed).split()) == ["line"] * 3


@pytest.mark.parametrize("extension", ["parquet", "orc", "arrow", "arrows"])
def test_leaving_a_column_out(tmp_path, extension):
    table = TABLE.append_column("at", pa.array([1], pa.timestamp("ns")))
    path = save(tmp_path / f"a.{extension}", table_of(extension, table))
    assert advice("column '(.*)' has.*select can leave it out", records, path) == "at"
    assert records(path, select=["a"]) == [{"a": "café"}]


strays = st.lists(
    st.sampled_from([b"a", "é".encode(), b"\xff", b"\xe2\x82", b"\xf0\x9f", b"\x81"]), min_size=1, max_size=3
)
LAYOUTS = {
    "txt": (b"", b"%s\n", b"", str),
    "jsonl": (b"", b'{"a":"%s"}\n', b"", lambda cell: {"a": cell}),
    "json": (b"[", b'"%s",', b'"end"]', str),
    "csv": (b"name,kind\n", b"%s,x\n", b"", lambda cell: {"name": cell, "kind": "x"}),
}


@pytest.mark.parametrize("extension", LAYOUTS)
@given(st.lists(strays.map(b"".join), min_size=1, max_size=3), st.sampled_from(["utf-8", "cp1252"]), st.integers(1, 40))
def test_errors_replace_keeps_each_record_and_its_offset(tmp_path, monkeypatch, extension, cells, encoding, size):
    monkeypatch.setattr(text, "SMALLEST_FRAME", 0)
    head, template, tail, record = LAYOUTS[extension]
    chunks = [template % (b"z" + cell) for cell in cells]
    path = save(tmp_path / f"a.{extension}", head + b"".join(chunks) + tail)
    expected = [
        ((str(path), len(head) + sum(map(len, chunks[:index]))), record("z" + cell.decode(encoding, "replace")))
        for index, cell in enumerate(cells)
    ]
    options = {"encoding": encoding, "errors": "replace"}
    assert pairs(path, size, size, offsets=True, **options)[: len(cells)] == expected
    firsts = [cell for frame in frames(path, WHOLE, size, **options) for cell in frame.to_series()]
    assert firsts[: len(cells)] == ["z" + cell.decode(encoding, "replace") for cell in cells]
    if "\ufffd" in "".join(firsts):
        assert advice(r"set errors=(\w+)", records, path, encoding=encoding) == "replace"


@pytest.mark.parametrize("format", ["text", "csv", "parquet", "files"])
def test_half_an_emoji(tmp_path, format):
    pair = ("k", "half \ud83d")
    advised = advice(r"lone surrogate.*the output format (\w+)", write_parts, tmp_path, format, [[pair]])
    assert pairs(write_parts(tmp_path / "next", advised, [[pair]]), format="pairs") == [pair]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_half_an_emoji_in_the_name_of_a_column(tmp_path, format):
    row = {"\ud83d": 1}
    advised = advice(r"lone surrogate.*the output format (\w+)", write_parts, tmp_path, format, [[(None, row)]])
    assert json.loads(write_parts(tmp_path, advised, [[(None, row)]])[0].read_text()) == row

import bz2
import gzip
import json
import lzma
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubereduce.base.errors import InputError
from kubereduce.io.formats.readers import text
from tests.support.files import WHOLE, batches, frames, pairs, records, save, zstd

COMPRESS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
texts = st.lists(st.sampled_from(["a", "bc", "é", "漢", "😀", "\n", "\r", "\r\n", "\x0c", "\u2028", "x" * 20])).map(
    "".join
)
sizes = st.integers(1, 12) | st.just(WHOLE)


def plain_lines(content):
    return [line.decode() for line in content.encode().splitlines()]


@settings(max_examples=300)
@given(st.lists(texts, min_size=1, max_size=3), st.sampled_from(["", "\ufeff"]), sizes, sizes)
def test_each_line_is_read_once_with_its_offset(tmp_path, contents, bom, split_size, batch_bytes):
    paths = [save(tmp_path / f"{index}.txt", bom + content) for index, content in enumerate(contents)]
    expected = [
        ((str(path), len(bom.encode()) + match.start()), match[0].rstrip(b"\r\n").decode())
        for path, content in zip(paths, contents, strict=True)
        for match in re.finditer(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", content.encode())
    ]
    assert pairs(paths, split_size, batch_bytes, offsets=True) == expected


@given(st.sampled_from(["", "x^", "x\x01"]), texts, sizes)
def test_frames_hold_the_same_lines(tmp_path, monkeypatch, start, content, split_size):
    monkeypatch.setattr(text, "SMALLEST_FRAME", 0)
    path = save(tmp_path / "a.txt", start + content)
    assert [line for frame in frames(path, split_size) for line in frame["line"]] == plain_lines(start + content)
    assert records(path, split_size, columnar=True) == plain_lines(start + content)


@given(texts, st.sampled_from(["utf-16", "utf-16-be", "utf-32", "utf-8-sig", "gb18030", "cp1252"]), sizes, sizes)
def test_other_encodings(tmp_path, content, encoding, split_size, batch_bytes):
    data = content.encode(encoding, "replace")
    path = save(tmp_path / "a.txt", data)
    assert records(path, split_size, batch_bytes, encoding=encoding) == plain_lines(data.decode(encoding))


@pytest.mark.parametrize("columnar", [False, True])
def test_bytes_that_do_not_decode_name_the_place_and_the_option(tmp_path, columnar):
    path = save(tmp_path / "a.txt", b"one\ncaf\xe9\n" + b"more\n" * 9000)
    with pytest.raises(InputError, match=r"a.txt, line 2, byte 4: not valid utf-8 at byte 7 \(set encoding"):
        records(path, columnar=columnar)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_never_taken_for_utf8(tmp_path, encoding):
    with pytest.raises(InputError, match=r"set encoding.*utf-16"):
        records(save(tmp_path / "a.txt", "one\ntwo\n".encode(encoding)), on_bad=[].append)


@pytest.mark.parametrize("split_size", [1, 5, WHOLE])
@pytest.mark.parametrize(("encoding", "fault"), [("utf-8", b"\xff"), ("utf-16-le", b"\x00\xdc")])
def test_a_bad_line_is_reported_once_and_skipped(tmp_path, split_size, encoding, fault):
    path = save(tmp_path / "a.txt", "one\nb".encode(encoding) + fault + "d\nthree".encode(encoding))
    bad = []
    assert records(path, split_size, on_bad=bad.append, encoding=encoding) == ["one", "three"]
    assert len(bad) == 1


def test_where_names_the_file_and_line_across_a_packed_batch(tmp_path):
    save(tmp_path / "a.txt", "one\r\ntwo\r\n")
    save(tmp_path / "b.txt", "three\nfour")
    [batch] = batches(tmp_path)
    assert batch.where(1) == f"{tmp_path}/a.txt, line 2, byte 5"
    assert batch.where(3) == f"{tmp_path}/b.txt, line 2, byte 6"


@given(sizes, sizes, st.sampled_from(["\n", "\r\n", "\r", ""]))
def test_the_record_limit_is_exact_at_any_split_size(tmp_path, split_size, batch_bytes, ending):
    path = save(tmp_path / "a.txt", "ab\r" + "x" * 30 + ending)
    assert records(path, split_size, batch_bytes, max_record_size=30) == ["ab", "x" * 30]
    with pytest.raises(InputError, match=r"byte 3: a record is larger than 29 B.*max_record_size"):
        records(path, split_size, batch_bytes, max_record_size=29)


@pytest.mark.parametrize("extension", COMPRESS)
class TestCompressed:
    def test_every_member_is_read(self, tmp_path, extension):
        compress = COMPRESS[extension]
        path = save(tmp_path / f"a.{extension.upper()}", compress(b"one\ntw") + compress(b"") + compress(b"o\nthree"))
        assert records(path, split_size=1) == ["one", "two", "three"]

    def test_a_file_cut_anywhere_fails(self, tmp_path, extension):
        first, second = COMPRESS[extension](b"one\n" * 9), COMPRESS[extension](b"two\n" * 9)
        for length in set(range(1, len(first + second))) - {len(first)}:
            with pytest.raises(InputError, match=rf"a\.{extension} is (truncated|damaged)"):
                records(save(tmp_path / f"a.{extension}", (first + second)[:length]))

    def test_a_damaged_later_member_fails(self, tmp_path, extension):
        member = COMPRESS[extension](b"one\n")
        with pytest.raises(InputError, match="damaged"):
            records(save(tmp_path / f"a.{extension}", member + b"?" + member[1:]))

    def test_a_file_of_no_bytes_is_harmless(self, tmp_path, extension):
        assert records(save(tmp_path / f"a.{extension}", b"")) == []


def test_whole_files(tmp_path):
    save(tmp_path / "a.bin", b"\xff\x00\n")
    save(tmp_path / "b.csv", b"")
    save(tmp_path / "c.gz", gzip.compress(b"inside"))
    assert records(tmp_path, split_size=1, format="files") == [b"\xff\x00\n", b"", b"inside"]
    with pytest.raises(InputError, match=r"c\.gz: a record is larger than 5 B"):
        records(tmp_path, format="files", max_record_size=5)


@pytest.mark.parametrize("split_size", [997, WHOLE])
def test_hadoops_line_reader_files(shared_data, split_size):
    folder = shared_data / "hadoop-linereader"
    expected = json.loads((folder / "expected.json").read_text())
    assert {name: {"lines": len(records(folder / name, split_size))} for name in expected} == expected


@pytest.mark.parametrize("split_size", [4099, WHOLE])
def test_books(shared_data, split_size):
    for name, expected in json.loads((shared_data / "text/expected.json").read_text()).items():
        lines = records(shared_data / "text" / name, split_size, encoding="latin-1" if "latin1" in name else "utf-8")
        counts = Counter(word for line in lines for word in line.split()).values()
        moments = {f"F{power}": sum(count**power for count in counts) for power in range(4)}
        assert {"lines": len(lines), "moments": moments} == expected


@pytest.mark.parametrize("name", ["a", "a.csv", "a.json"])
@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (gzip.compress(b"a\nb\n", mtime=0), "extension .gz"),
        (zstd.compress(b"a\nb\n"), "extension .zst"),
        (b"PAR1\x15\x04\n", "set format parquet"),
        (b"PK\x03\x04\x14\0\n", "save it as CSV"),
    ],
)
def test_a_packed_file_is_not_taken_for_text(tmp_path, name, content, remedy):
    with pytest.raises(InputError, match=f"{name} is not text but .*{remedy}"):
        records(save(tmp_path / name, content), encoding="latin-1", on_bad=[].append)


@pytest.mark.parametrize("actual", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_that_contradicts_the_encoding_is_named(tmp_path, actual):
    with pytest.raises(InputError, match=f"not cp1252.*looks like {actual.removesuffix('-sig')}"):
        records(save(tmp_path / "a.txt", "café\n".encode(actual)), encoding="cp1252")

"""An archive gives what its unpacked folder would, and data that is not read is refused by name."""

import bz2
import gzip
import lzma
import random
import stat
import tarfile
import zipfile
import zlib

import cramjam
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubereduce.base.errors import InputError
from kubereduce.io.formats import seeking
from tests.support.files import WHOLE, batches, frames, pairs, plan, records, save, zstd
from tests.support.packing import table_of, tar_of, zip_of

PACKERS = {
    "tar": tar_of,
    "tar.gz": lambda members: tar_of(members, "gz"),
    "TGZ": lambda members: tar_of(members, "gz", tarfile.GNU_FORMAT),
    "tbz2": lambda members: bz2.compress(tar_of(members), 1),
    "txz": lambda members: lzma.compress(tar_of(members), preset=0),
    "tar.zst": lambda members: zstd.compress(tar_of(members)),
    "zip": zip_of,
    "stored.zip": lambda members: zip_of(members, zipfile.ZIP_STORED),
    "bzip2.zip": lambda members: zip_of(members, zipfile.ZIP_BZIP2),
    "zip.gz": lambda members: gzip.compress(zip_of(members)),
}
TABLE = pa.table({"n": [1, 2, 3]})
MIXED = {
    "a.txt": b"red green\nno line end",
    "b/é.csv": b"id,name\n1,Al\n",
    "b/" + "long" * 40 + ".jsonl.gz": gzip.compress(b'{"a": 1}\n'),
    "c.json": b"[1,\n2]",
    **{f"d.{extension}": table_of(extension, TABLE) for extension in ("arrow", "avro", "orc", "parquet", "parquet.gz")},
    "empty.csv": b"",
    "inner.tgz": tar_of({"x.txt": b"deep\n", "y.zip": zip_of({"z.txt": b"deeper\n"})}, "gz"),
}
JUNK = {"._a.txt": b"\0\5\x16\7", "__MACOSX/b/._é.csv": b"\0\5\x16\7", "b/.DS_Store": b"\0\0\0\1Bud1", "_SUCCESS": b""}


def unpacked(folder, members, **options):
    paths = [save(folder / "unpacked" / name, content) for name, content in members.items()]
    return [(key.removeprefix(f"{folder}/unpacked/"), value) for key, value in pairs(paths, **options)]


def packed(path, *sizes, **options):
    return [(key.removeprefix(f"{path}/"), value) for key, value in pairs(path, *sizes, **options)]


@pytest.mark.parametrize("extension", PACKERS)
@pytest.mark.parametrize("split_size", [900, WHOLE])
def test_each_member_is_read_in_its_own_format(tmp_path, extension, split_size):
    path = save(tmp_path / f"a.{extension}", PACKERS[extension](JUNK | MIXED))
    expected = unpacked(tmp_path, MIXED)
    assert packed(path, split_size) == expected
    assert expected[-2:] == [("inner.tgz/x.txt", "deep"), ("inner.tgz/y.zip/z.txt", "deeper")]
    assert sum(frame.height for frame in frames(path, split_size)) == len(expected)


@settings(max_examples=60)
@given(st.lists(st.integers(0, 300), max_size=6), st.sampled_from(["tar", "zip", "stored.zip"]), st.integers(50, 3000))
def test_each_member_is_read_once_at_any_split_size(tmp_path, lengths, extension, split_size):
    members = {f"{'n' * length}{index}": f"{index}\n".encode() * length for index, length in enumerate(lengths)}
    path = save(tmp_path / f"a.{extension}", PACKERS[extension](members))
    expected = [(name, line) for name, content in members.items() for line in content.decode().split()]
    assert packed(path, split_size) == expected
    assert records([path, path], split_size) == [line for _, line in expected] * 2


@pytest.mark.parametrize("extension", ["tar", "stored.zip"])
def test_tasks_share_an_archive(tmp_path, extension):
    path = save(tmp_path / f"a.{extension}", PACKERS[extension]({f"{n}": b"x\n" * 10_000 for n in range(8)}))
    assert len(plan(path, 20_000)) >= 8
    assert [len(batch) for batch in batches(path, 20_000)] == [10_000] * 8


@pytest.mark.parametrize("extension", ["tar", "tar.gz", "zip", "bzip2.zip"])
@pytest.mark.parametrize("remembered", [0, 8 << 20])
def test_members_too_large_to_hold(tmp_path, monkeypatch, extension, remembered):
    monkeypatch.setattr(seeking, "_REMEMBERED", remembered)
    noise = [random.Random(n).randbytes(500).hex() for n in range(1200)]
    lines = "".join(f"{n},{text}\n" for n, text in enumerate(noise)).encode()
    members = {"a.csv": b"n,text\n" + lines, "b.txt.gz": gzip.compress(lines, 1)}
    members |= {f"c.{each}": table_of(each, pa.table({"text": noise[:600]})) for each in ("avro", "arrow", "arrows")}
    assert packed(save(tmp_path / f"a.{extension}", PACKERS[extension](members))) == unpacked(tmp_path, members)


def test_options_apply_to_the_members(tmp_path):
    path = save(tmp_path / "a.tar", tar_of({"./part-0": b"n;m\n1;2\n", "/abs/../part-1": b"n;m\n3;4\n"}))
    assert pairs(path, format="csv", types="n:int", offsets=True) == [
        ((f"{path}/part-0", 4), {"n": 1, "m": "2"}),
        ((f"{path}/abs/../part-1", 4), {"n": 3, "m": "4"}),
    ]


def test_whole_files_are_unpacked_only_when_asked(tmp_path):
    path = save(tmp_path / "a.zip", zip_of({"cats/": b"", "cats/a.jpg": b"\xff\xd8", "b.lz4": b"\0"}))
    assert records(path, format="files") == [path.read_bytes()]
    assert packed(path, format="files", unpack=True) == [("cats/a.jpg", b"\xff\xd8"), ("b.lz4", b"\0")]


@pytest.mark.parametrize("extension", ["tar", "tar.gz", "zip"])
@pytest.mark.parametrize("split_size", [40, WHOLE])
def test_parts_without_a_header_lose_no_row(tmp_path, extension, split_size):
    parts = {"t/0.csv": b"Al,red\nBo,blue\n", "t/1.csv": b"", "t/2.csv": b"Cy,green\nDi,red\n"}
    path = save(tmp_path / f"a.{extension}", PACKERS[extension](parts))
    with pytest.raises(InputError, match=r"t/0\.csv starts with another row"):
        records(path, split_size)
    assert [row["name"] for row in records(path, split_size, columns="name,colour")] == ["Al", "Bo", "Cy", "Di"]
    apart = {"people/0.csv": b"name,colour\nAl,red\n", "towns/0.csv": b"town,land\nUlm,DE\n"}
    assert len(records(save(path, PACKERS[extension](apart)), split_size)) == 2


def test_a_fault_names_the_member(tmp_path):
    with pytest.raises(InputError, match=r"a\.tgz/logs/b\.jsonl, line 2, byte 2: not one JSON value"):
        records(save(tmp_path / "a.tgz", tar_of({"logs/b.jsonl": b"1\n{\n"}, "gz")))


@pytest.mark.parametrize("split_size", [700, WHOLE])
def test_tar_archives_joined_end_to_end(tmp_path, split_size):
    assert records(save(tmp_path / "a.tar", tar_of({"a": b"1"}) + tar_of({"b": b"2"})), split_size) == ["1", "2"]


def link(kind):
    info = tarfile.TarInfo("latest")
    info.type, info.linkname = kind, "a"
    return info


def zip_link():
    info = zipfile.ZipInfo("latest")
    info.external_attr = stat.S_IFLNK << 16
    return info


def patched_zip(offset, value):
    """With a field of the directory's entry changed."""
    data = bytearray(zip_of({"a": b"1"}))
    data[data.index(b"PK\1\2") + offset] = value
    return bytes(data)


def nested(depth):
    return zip_of({"a.zip": nested(depth - 1)} if depth else {"a": b"1"})


@pytest.mark.parametrize("split_size", [100, WHOLE])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tar", tar_of([("a", b"1"), link(tarfile.LNKTYPE)]), "a.tar/latest is a link to a.*--hard-dereference"),
        ("a.tar", tar_of([("a", b"1"), link(tarfile.SYMTYPE)]), "a.tar/latest is a link to a"),
        ("a.tar", tar_of([link(b"M")]), "a.tar/latest is not a whole file"),
        ("a.zip", zip_of({"a": b"1"}) + zip_of({"b": b"2"}), "joined end to end"),
        ("a.zip", zip_of({zip_link(): b"a"}), "a.zip/latest is a link"),
        ("a.tar", tar_of([("a", b"old"), ("./a", b"new")]), "holds a twice"),
        ("a.tar", tar_of({"_data/a": b"1"}), "only names that start with _ or ., such as _data/a"),
        ("a.zip", zip_of({"t/_delta_log/0.json": b""}), "holds a Delta table"),
        ("a.zip", zip_of({"t/metadata/v1.metadata.json": b""}), "holds an? Iceberg table"),
        ("a.zip", patched_zip(8, 1), "a.zip/a is encrypted"),
        ("a.zip", patched_zip(10, 9), "a.zip/a is compressed with Deflate64"),
        ("a.zip", patched_zip(16, 0), "a.zip/a is truncated or damaged: Bad CRC"),
        ("a.zip", nested(9), "nested more than 8 deep"),
        ("a.zip", zip_of({"part.snappy": b"text"}), "a.zip/part.snappy is Snappy data"),
        ("a.zip", b"some text", "not a zip archive"),
        ("a.tar", b"some text" * 99, "not a tar archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_as_its_folder_is_refused(tmp_path, name, content, message, split_size):
    with pytest.raises(InputError, match=message):
        records(save(tmp_path / name, content), split_size)


@pytest.mark.parametrize("extension", ["tar", "tar.gz", "zip", "bzip2.zip"])
def test_no_member_is_lost_to_truncation_or_a_damaged_header(tmp_path, extension):
    data = PACKERS[extension]({name: name.encode() * 20 for name in "abc"})
    used = 3072 if extension == "tar" else len(data)
    for at in range(1, used + 1, 64 if extension == "tar" else 3):
        is_tar_content = extension == "tar" and at // 512 % 2  # which has no checksum
        for content in (
            data[: at - 1 or 1],
            data[:at] + b"\x7f" * (not is_tar_content) + data[at + (not is_tar_content) :],
        ):
            try:
                found = records(save(tmp_path / f"a.{extension}", content), WHOLE if at % 2 else 500)
            except InputError as error:
                assert str(error).startswith(f"{tmp_path}/a.{extension}")
            else:
                assert found == [name * 20 for name in "abc"], at


TEXT = b"red green\nred blue\n"
RAW_SNAPPY = bytes(cramjam.snappy.compress_raw(TEXT))
HADOOP_SNAPPY = len(TEXT).to_bytes(4) + len(RAW_SNAPPY).to_bytes(4) + RAW_SNAPPY


@pytest.mark.parametrize("format", [None, "csv", "json"])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("part-00000.snappy", HADOOP_SNAPPY, "Snappy data"),
        ("a.csv.SNAPPY", RAW_SNAPPY, "Snappy data"),
        ("part.deflate", zlib.compress(TEXT), "deflate data"),
        ("a.lz4", bytes(cramjam.lz4.compress(TEXT)), "LZ4 data"),
        ("a.json.br", bytes(cramjam.brotli.compress(TEXT)), "Brotli data"),
        ("a", HADOOP_SNAPPY, "Snappy"),
        ("a", bytes(cramjam.snappy.compress(TEXT)), "Snappy data"),
        ("a", zlib.compress(TEXT), r"zlib \(deflate\) data"),
        ("a", bytes(cramjam.lz4.compress(TEXT)), "LZ4 data"),
        ("a", bz2.compress(TEXT), "extension .bz2"),
        ("a", lzma.compress(TEXT, preset=0), "extension .xz"),
        ("a", tar_of({"a": TEXT}), "a tar archive"),
        ("a.gz", tar_of({"a": TEXT}, "gz", tarfile.GNU_FORMAT), "a tar archive"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c\0\4", "a 7z archive"),
        *(("a", table_of(format, TABLE), f"set format {format}") for format in ("orc", "arrow", "avro")),
        ("a", table_of("arrows", TABLE), "set format arrow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_data_is_never_read_as_text(tmp_path, name, content, message, format):
    path = save(tmp_path / name, content)
    with pytest.raises(InputError, match=message):
        records(path, format=format, errors="replace", on_bad=[].append)
    assert records(path, format="files") == [gzip.decompress(content) if name.endswith(".gz") else content]


@pytest.mark.parametrize("line", ["ORC", "ORCID,name", "ORC\tx", "x^2 + y", "xڀ", "BZh", "PKG", "\0\0\0\0\0\0\0\0log"])
def test_text_that_only_resembles_other_data(tmp_path, line):
    assert records(save(tmp_path / "example.com.br", line + "\n")) == [line]

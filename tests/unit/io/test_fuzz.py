"""Damaged files give a clear error or the right records: never another exception, a hang or a misread."""

import bz2
import gzip
import json
import lzma
import math
import random

import pytest

from kubereduce.base.errors import InputError
from kubereduce.io.formats.readers import csv, text
from tests.support.files import WHOLE, frames, records, save, write_parts, zstd

SAMPLES = {
    "txt": "\ufeffone\r\ntwo é\n\nthree\r",
    "csv": 'Title\n\nid,name,note\n1,"Ng, Al","a ""b""\nc"\r\n2,Zoë,5" nail\n\n3,,x\n4,d,e\n',
    "tsv": "a\tb\n1\t2\n3\t4\n5\t6\n",
    "json": '[{"a": [1, -2.5e+3, -Infinity], "b": "é\\ud83d\\ude00"},\r\n 12345678901234567890123, true, "x"]\n',
    "jsonl": '{"a": [1, 2.5e3, NaN], "b": "é\\n"}\n\n[12345678901234567890123]\n{"key": [1], "value": null}\n',
}
NOISE = b'\n\r",;\t \\{}[]\x00\xff\xc3-e1'


def damaged(data, seed):
    chance, data = random.Random(seed), bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        removed = chance.choice([0, 0, 1, 1, 1, 4, len(data)])
        data[at : at + removed] = chance.choices(NOISE, k=chance.choice([0, 1, 1, 2]))
    return bytes(data)


def outcome(read, path, *sizes, **options):
    """The records and the number of bad ones, or None for an error that names the file."""
    bad = []
    try:
        return repr(read(path, *sizes, on_bad=bad.append, **options)), len(bad)
    except InputError as error:
        assert str(error).startswith(str(path))
        return None


@pytest.mark.parametrize("extension", SAMPLES)
def test_the_outcome_does_not_depend_on_splits_or_on_the_parser(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(csv, "SMALLEST_FRAME", 0)
    monkeypatch.setattr(text, "SMALLEST_FRAME", 0)
    for seed in range(300):
        path = save(tmp_path / f"a.{extension}", damaged(SAMPLES[extension].encode(), seed))
        whole = outcome(records, path)
        assert outcome(records, path, 1 + seed % 9, 1 + seed % 31) == whole, seed
        assert outcome(records, path, WHOLE, 1 + seed % 97, columnar=True) == whole, seed
        assert (outcome(frames, path) is None) == (whole is None), seed


def finite(number):
    if math.isinf(float(number)):
        raise ValueError(number)
    return float(number)


def test_json_lines_agree_with_the_standard_library(tmp_path):
    for seed in range(1000):
        data = damaged(SAMPLES["jsonl"].encode(), seed)
        values, bad = [], 0
        for line in filter(bytes.strip, data.splitlines()):
            try:
                values.append(json.loads(line.decode(), parse_float=finite))
            except ValueError:
                bad += 1
        assert outcome(records, save(tmp_path / "a.jsonl", data)) == (repr(values), bad), seed


def test_a_json_array_agrees_with_the_standard_library(tmp_path):
    for seed in range(1000):
        data = damaged(SAMPLES["json"].encode(), seed)
        found = outcome(records, save(tmp_path / "a.json", data), WHOLE, 1 + seed % 50)
        try:
            document = json.loads(data.decode(), parse_float=finite)
        except ValueError as error:
            assert found is None or "Extra data" in str(error) or not data.strip(), seed
        else:
            assert found == (repr(document if isinstance(document, list) else [document]), 0), seed


@pytest.mark.parametrize(
    ("extension", "compress"),
    [
        ("gz", lambda data: gzip.compress(data, mtime=0)),
        ("bz2", bz2.compress),
        ("xz", lambda data: lzma.compress(data, preset=0)),
        ("zst", lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})),
    ],
)
def test_damaged_archives(tmp_path, extension, compress):
    lines = [f"line {number}" for number in range(40)]
    first, second = (compress("".join(f"{line}\n" for line in half).encode()) for half in (lines[:20], lines[20:]))
    for seed in range(300):
        data = damaged(first + second, seed)
        if data and data.rstrip(b"\0") != first.rstrip(b"\0"):  # cut between members, a file is a shorter whole one
            assert outcome(records, save(tmp_path / f"a.{extension}", data)) in (None, (repr(lines), 0)), seed


def test_damaged_parquet_pages(tmp_path):
    rows = [{"n": number, "s": f"text {number}", "l": [number]} for number in range(30)]
    [path] = write_parts(tmp_path, "parquet", [[(None, row) for row in rows]], batch_length=30)
    data = path.read_bytes()
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    for seed in range(300):
        assert outcome(records, save(path, damaged(data[:footer], seed) + data[footer:])) in (None, (repr(rows), 0))
        # The footer has no checksum, so damage there may rename a column; it must not crash the reader.
        outcome(records, save(path, data[:footer] + damaged(data[footer:], seed)))

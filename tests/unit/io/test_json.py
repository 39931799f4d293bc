import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubereduce.base.errors import InputError
from tests.support.files import WHOLE, batches, frames, pairs, records, save

scalars = st.none() | st.booleans() | st.integers(-(10**40), 10**40) | st.floats() | st.text('aé😀\n"\\],', max_size=20)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner), max_leaves=4)


@given(st.lists(values | st.lists(values), max_size=4), st.sampled_from([0, 2]), st.booleans(), st.integers(1, 40))
def test_arrays_give_their_elements_and_other_documents_themselves(tmp_path, documents, indent, escaped, size):
    text = " ".join(json.dumps(document, indent=indent, ensure_ascii=escaped) for document in documents)
    expected = [record for each in documents for record in (each if isinstance(each, list) else [each])]
    assert repr(records(save(tmp_path / "a.json", text), size, size)) == repr(expected)


ROWS = [{"id": 1, "name": "Zoë"}, {"id": 2, "name": "Al"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
PRETTY = json.dumps(ROWS, indent=2, ensure_ascii=False)


@pytest.mark.parametrize("batch_bytes", [1, WHOLE])
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.json", json.dumps(ROWS), {}),
        ("a.JSON", "\ufeff" + PRETTY.replace("\n", "\r\n"), {}),
        ("a.json", LINES, {}),
        ("a.json", LINES.replace("\n", ""), {}),
        ("a.json.gz", gzip.compress(PRETTY.encode(), mtime=0), {}),
        ("a.json", PRETTY.encode("utf-16"), {"encoding": "utf-16"}),
        ("a.json", PRETTY.encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_files_as_tools_save_them(tmp_path, name, content, options, batch_bytes):
    path = save(tmp_path / name, content)
    assert records(path, 1, batch_bytes, **options) == ROWS
    assert [row for frame in frames(path, 1, batch_bytes, **options) for row in frame.to_dicts()] == ROWS


@pytest.mark.parametrize("batch_bytes", [1, WHOLE])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[1,\n2", "line 2, byte 5: the file ends inside an array"),
        ('[{"a": "b', "line 1, byte 7: not JSON (Unterminated string"),
        ('["é",\n 2 3]', "line 2, byte 10: not JSON (Expecting ',' or ']') at '3"),
        ("[1,]", "byte 3: not JSON (Expecting value)"),
        ("007", "byte 1: not JSON (Extra data)"),
        ("[1e999]", "byte 1: a number is too large"),
        (b'["caf\xe9"]', "not valid utf-8 at byte 5 (set encoding"),
        pytest.param("[" * 202 + "]" * 202, "byte 1: JSON nested more than 200 deep", id="deep"),
        pytest.param("[" * 100_000, "byte 1: JSON nested more than 200 deep", id="endless"),
    ],
)
def test_a_fault_is_named_and_never_skipped(tmp_path, content, message, batch_bytes):
    with pytest.raises(InputError, match=re.escape(message)):
        records(save(tmp_path / "a.json", content), WHOLE, batch_bytes, on_bad=[].append)


def test_a_bad_line_of_json_lines_can_be_skipped_under_this_name_too(tmp_path):
    bad = []
    assert records(save(tmp_path / "a.json", LINES + "{oops\n" + LINES), on_bad=bad.append) == ROWS * 2
    assert len(bad) == 1


@pytest.mark.parametrize("batch_bytes", [1, 20, WHOLE])
@pytest.mark.parametrize(
    ("rest", "expected", "bad_lines"),
    [
        ('{\n "a": 2\n}\n{"a": 3}', [{"a": 2}, {"a": 3}], 0),
        ('{"a":\n2}', [{"a": 2}], 0),
        ('{"a": 2}{"a": 3}\n', [{"a": 2}, {"a": 3}], 0),
        ("{oops\n\n[\n2, 3]", [2, 3], 1),
        ('{"a":\n{"a": 3}\n{"a": 4} junk\n{"a": ', [{"a": 3}], 3),
    ],
)
def test_documents_may_follow_lines(tmp_path, rest, expected, bad_lines, batch_bytes):
    bad = []
    assert records(save(tmp_path / "a.json", LINES + rest), WHOLE, batch_bytes, on_bad=bad.append) == ROWS + expected
    assert len(bad) == bad_lines


def test_a_long_document_may_follow_a_line(tmp_path):
    document = {"texts": ["x" * 100] * 5000}
    path = save(tmp_path / "a.json", LINES + json.dumps(document, separators=(",\n", ":")))
    assert pairs(path, offsets=True)[-1] == ((str(path), len(LINES)), document)


def test_a_fault_in_a_document_after_a_line_asks_for_no_other_format(tmp_path):
    with pytest.raises(InputError, match=r"line 4, byte \d+: not JSON \(Expecting property name"):
        records(save(tmp_path / "a.json", LINES + "{\n oops\n}"))


@pytest.mark.parametrize("batch_bytes", [1, WHOLE])
def test_positions(tmp_path, batch_bytes):
    path = save(tmp_path / "a.json", '\ufeff["é",\n\n {"a": 1}]')
    assert [key[1] for key, _ in pairs(path, WHOLE, batch_bytes, offsets=True)] == [4, 12]
    *_, last = batches(path, WHOLE, batch_bytes)
    assert last.where(len(last) - 1) == f"{path}, line 3, byte 12"


@pytest.mark.parametrize("batch_bytes", [1, 50, WHOLE])
def test_the_record_limit_applies_to_an_element_and_not_to_its_array(tmp_path, batch_bytes):
    path = save(tmp_path / "a.json", json.dumps(["x" * 98] * 50))
    assert len(records(path, WHOLE, batch_bytes, max_record_size=100)) == 50
    with pytest.raises(InputError, match="byte 1: a record is larger than 99 B"):
        records(path, WHOLE, batch_bytes, max_record_size=99)

"""Options, listing and the division into splits."""

import gzip
from pathlib import Path

import pytest

from kubereduce.base.errors import InputError, UsageError
from kubereduce.io.formats import list_input, read_options, read_split
from tests.support.files import LOCAL, batches, plan, refuse, save

TREE = [
    "in/a.txt",
    "in/b.csv",
    "in/sub/c.txt",
    "in/sub/_d.txt",
    "in/.e.txt",
    "in/_tmp/f.txt",
    "input2/g.txt",
    "x [1].txt",
]


def names(*paths):
    return [file.name for file in list_input(LOCAL, paths, read_options(None, {}))]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in TREE:
        save(Path(name), "line\n")


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["in"], ["in/a.txt", "in/b.csv", "in/sub/c.txt"]),
        (["input2/", "./in/sub"], ["input2/g.txt", "./in/sub/c.txt"]),
        (["in/sub/_d.txt"], ["in/sub/_d.txt"]),
        (["in/_tmp"], ["in/_tmp/f.txt"]),
        (["x [1].txt"], ["x [1].txt"]),
        (["*.txt"], ["x [1].txt"]),
        (["in/*.txt"], ["in/a.txt"]),
        (["in/*"], ["in/a.txt", "in/b.csv", "in/sub/c.txt"]),
        (["in/**"], ["in/a.txt", "in/b.csv", "in/sub/c.txt"]),
        (["in/**/*.txt"], ["in/a.txt", "in/sub/c.txt"]),
        (["in*/[ag].tx?"], ["in/a.txt", "input2/g.txt"]),
        (["in/sub/_*"], ["in/sub/_d.txt"]),
    ],
)
def test_listing(tree, paths, expected):
    assert names(*paths) == expected


@pytest.mark.parametrize("path", ["missing", "in/*.json", "i"])
def test_every_path_must_match(tree, path):
    with pytest.raises(InputError, match="no input matches"):
        names("in", path)


def test_a_file_that_changes_fails_by_name(tmp_path):
    [split] = plan(save(tmp_path / "a.txt", "one\n"))
    save(tmp_path / "a.txt", "one\ntwo\n")
    with pytest.raises(InputError, match=r"a\.txt"):
        list(read_split(LOCAL, split, read_options(None, {}), 100, refuse))


def test_splits_come_out_even(tmp_path):
    for index, size in enumerate([10_000, 3, 2500, *[100] * 40, 0, 7001]):
        save(tmp_path / f"{index:02}.txt", "x" * size)
    sizes = [split.size for split in plan(tmp_path, split_size=4000)]
    assert (len(sizes), sum(sizes)) == (6, 23_504)
    assert max(sizes) < 1.15 * min(sizes)


def test_small_files_share_a_split_and_a_batch(tmp_path):
    for index in range(200):
        save(tmp_path / f"{index:03}.txt", "line\n")
    assert [len(batch) for batch in batches(tmp_path, split_size=500)] == [100, 100]
    assert plan(tmp_path)[0].describe() == f"{tmp_path}/000.txt and 199 more files"


def test_compressed_files_stay_whole_and_count_for_their_contents(tmp_path):
    for name in "abcd":
        size = save(tmp_path / f"{name}.gz", gzip.compress(b"line\n")).stat().st_size
    assert [len(split.pieces) for split in plan(tmp_path, split_size=1)] == [1] * 4
    assert [len(split.pieces) for split in plan(tmp_path, split_size=8 * size)] == [2, 2]


def test_files_of_different_rules_never_share_a_split(tmp_path):
    rules = {str(save(tmp_path / name, "x")): rule for name, rule in zip("abcd", [0, 0, None, 1], strict=True)}
    assert [(split.rule, split.size) for split in plan(tmp_path, rule_of=rules.get)] == [(0, 2), (None, 1), (1, 1)]


def test_options_may_be_command_line_text():
    typed = {"split_size": 2048, "offsets": True, "max_bad_records": 3, "delimiter": "\t", "types": {"id": int}}
    text = {"split-size": "2Ki", "offsets": "true", "max_bad_records": "3", "delimiter": "tab", "types": "id:int"}
    assert read_options("csv", text) == read_options("csv", typed)


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";"},
        {"encoding": "base64"},
        {"encoding": "klingon"},
        {"split_size": 0},
        {"offsets": "maybe"},
        {"max_bad_records": -1},
        {"delimiter": "::"},
        {"columns": "a,a"},
        {"types": "int"},
        {"types": {"a": list}},
        {"types": "{"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        read_options(None, options)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_csv_options_are_not_ignored_for_other_formats(tmp_path, name):
    with pytest.raises(UsageError, match="set format csv"):
        plan(save(tmp_path / name, "1"), types={"a": int})

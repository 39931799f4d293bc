"""One behaviour on the local disk and on MinIO."""

import gzip
import multiprocessing
import pickle
import random

import pytest

from kubereduce.base.errors import InputError
from kubereduce.io.storage import concurrently

DIGITS = b"0123456789"


def names(place, folder, skip=None):
    return [entry.url.removeprefix(place.root + "/") for entry in place.storage.list(place.url(folder), skip)]


def test_a_listing_is_recursive_and_in_the_order_of_whole_paths(place):
    paths = ["in/B", "in/a b+c%20#?.txt", "in/a-1", "in/a.txt", "in/a/z", "in/a0", "in/é/ü"]
    for path in reversed(paths):
        place.put(path, path.encode())
    assert names(place, "in") == names(place, "in/") == paths == sorted(paths)
    assert place.files() == {path: path.encode() for path in paths}


def test_a_folder_does_not_match_its_longer_neighbours(place):
    for path in ("in/a", "input2/b", "in.txt"):
        place.put(path, b"x")
    assert names(place, "in") == ["in/a"]
    assert names(place, "absent") == names(place, "in.txt") == []
    place.storage.delete_tree(place.url("in"))
    assert names(place, "") == ["in.txt", "input2/b"]


def test_skipping_applies_only_below_the_listed_folder(place):
    for path in ("_in/a", "_in/_b", "_in/_c/d", "_in/e/_f"):
        place.put(path, b"x")
    assert names(place, "_in", skip=lambda name: name.startswith("_")) == ["_in/a"]


def test_stat_agrees_with_the_listing_and_ignores_folders(place):
    url = place.put("in/a", DIGITS)
    assert [place.storage.stat(url)] == list(place.storage.list(place.root))
    assert place.storage.stat(url).size == 10
    assert [place.storage.stat(place.url(path)) for path in ("", "in", "in/", "in/b", "in/a/b")] == [None] * 5


@pytest.mark.parametrize("data", [b"", DIGITS])
def test_ranges_are_python_slices(place, data):
    url = place.put("a", data)
    version = place.storage.stat(url).version
    for start, end in [(0, None), (0, 0), (0, 1), (3, 7), (3, None), (9, 99), (10, None), (10, 11), (20, 30), (5, 2)]:
        assert place.storage.read(url, start, end, version) == data[start:end]
        with place.storage.open(url, start, end) as stream:
            assert stream.read(1) + stream.read() == data[start:end]


def test_an_absent_file(place):
    for read in (place.storage.read, place.storage.open):
        with pytest.raises(FileNotFoundError):
            read(place.url("absent"))
    assert place.storage.read_if_present(place.url("absent")) is None
    place.storage.delete([place.url("absent")])
    place.storage.delete_tree(place.url("absent"))


@pytest.mark.parametrize("replacement", [b"9876543210", b"", None])
@pytest.mark.parametrize("start", [0, 5])
def test_a_changed_file_fails_by_name(place, replacement, start):
    url = place.put("in/a", DIGITS)
    version = place.storage.stat(url).version
    place.storage.delete([url]) if replacement is None else place.storage.put(url, replacement)
    with pytest.raises(InputError, match="in/a was changed or removed"):
        place.storage.read(url, start, 10, version)
    with (
        pytest.raises(InputError, match="in/a was changed or removed"),
        place.storage.open(url, start, 10, version) as f,
    ):
        f.read()


def test_a_file_appears_whole_or_not_at_all(place):
    url = place.put("a", b"old")
    with pytest.raises(FileNotFoundError, match="the caller's own"), place.storage.create(url) as target:
        target.write(b"new")
        target.flush()
        assert place.storage.read(url) == b"old"
        raise FileNotFoundError("the caller's own")
    assert place.files() == {"a": b"old"}


def test_a_writer_may_close_the_stream_itself(place):
    with place.storage.create(place.url("a.gz")) as target, target, gzip.open(target, "wb") as compressed:
        compressed.write(DIGITS)
    assert gzip.decompress(place.files()["a.gz"]) == DIGITS


def test_a_large_file_streams_both_ways(place):
    data = random.Random(0).randbytes(9 << 20)
    with place.storage.create(place.url("big")) as target:
        target.write(data[:5])
        target.write(memoryview(data)[5:])
        assert target.tell() == len(data)
    with place.storage.open(place.url("big"), 3) as source:
        assert b"".join(iter(lambda: source.read(1_000_003), b"")) == data[3:]


def test_one_racer_creates_even_with_equal_data(place):
    assert sum(concurrently(lambda _: place.storage.put_new(place.url("a"), b"same"), range(8))) == 1
    assert place.files() == {"a": b"same"}


def test_one_racer_swaps(place):
    url = place.put("a", b"old")
    won = concurrently(lambda racer: place.storage.swap(url, b"old", b"%d" % racer), range(8))
    assert sum(won) == 1
    assert place.files() == {"a": b"%d" % won.index(True)}


def test_swap_does_not_bring_back_a_removed_file(place):
    assert not place.storage.swap(place.url("a"), b"old", b"new")
    assert place.files() == {}


def test_copy_keeps_its_source(place):
    place.storage.copy(place.put("a +%é", DIGITS), place.url("sub/b"), 10)
    assert place.files() == {"a +%é": DIGITS, "sub/b": DIGITS}
    with pytest.raises(FileNotFoundError):
        place.storage.copy(place.url("absent"), place.url("c"), 10)


def test_storage_works_after_fork_and_pickling(place):
    url = place.put("a", DIGITS)

    def copy(name):
        place.put(name, place.storage.read(url))

    children = [multiprocessing.get_context("fork").Process(target=copy, args=(name,)) for name in "bc"]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert place.files() == dict.fromkeys("abc", DIGITS)
    assert pickle.loads(pickle.dumps(place.storage)).read(url) == DIGITS

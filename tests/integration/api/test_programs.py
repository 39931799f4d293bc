import json
import random
from collections import Counter
from pathlib import Path

import networkx as nx
import polars as pl
import pytest

import kubereduce as kr
from kubereduce import programs
from kubereduce.programs import index
from kubereduce.programs.wordcount import split_words

TEXTS = {"a.txt": "to be or\tnot to be\n\nBe\u00a0quick\x1fnow\n", "b.csv": "or,not\nnot é\n10\n9\n", "c.txt": "to be"}
LINES = [line for text in TEXTS.values() for line in text.splitlines()]


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "in").mkdir()
    for name, text in TEXTS.items():
        (tmp_path / "in" / name).write_text(text)
    return tmp_path / "in"


def test_every_name_has_a_module():
    modules = {path.stem for path in Path(programs.__file__).parent.glob("[a-z]*.py")}
    assert {name.replace("-", "_") for name in programs.NAMES} == modules


def test_wordcount(texts, settings):
    pairs = kr.run("wordcount", input=texts, **settings).pairs
    assert sorted(pairs) == sorted(Counter(" ".join(LINES).split()).items())


def test_wordcount_splits_at_exactly_the_characters_that_python_does():
    lines = ["x".join(map(chr, [*range(0xD800), *range(0xE000, 0x20000)])), "", "  "]
    assert split_words(pl.DataFrame({"line": lines})).rows() == [(word, 1) for word in lines[0].split()]


def test_an_index_holds_only_so_many_words_at_once(monkeypatch):
    monkeypatch.setattr(index, "MAX_WORDS_HELD", 1)
    pairs = index.words_by_file([("f", "a b"), ("f", "a"), ("f", "a"), ("g", "a")])
    assert sorted(pairs) == [("a", "f"), ("a", "f"), ("a", "g"), ("b", "f")]


def test_grep_keeps_the_order_of_the_input(texts, settings):
    pairs = kr.run("grep", input=texts, params={"pattern": r"^be|be$", "ignore_case": "true"}, **settings).pairs
    assert [(Path(path).name, line) for path, line in pairs] == [
        ("a.txt", LINES[0]),
        ("a.txt", LINES[2]),
        ("c.txt", "to be"),
    ]


def test_grep_refuses_a_bad_pattern(texts):
    with pytest.raises(kr.UsageError, match="not a regular expression"):
        kr.run("grep", input=texts, params={"pattern": "("}, workers=0)


@pytest.mark.parametrize("reverse", [False, True])
def test_sort_writes_the_sorted_text(texts, tmp_path, settings, reverse):
    kr.run("sort", input=texts, output=tmp_path / "out", params={"reverse": reverse}, **settings)
    written = b"".join(part.read_bytes() for part in sorted((tmp_path / "out").glob("part-*")))
    assert written == b"".join(line + b"\n" for line in sorted(map(str.encode, LINES), reverse=reverse))


def test_index(texts, settings):
    found = {word: [Path(path).name for path in paths] for word, paths in kr.run("index", texts, **settings).pairs}
    assert found == {
        word: [name for name, text in TEXTS.items() if word in text.split()] for word in " ".join(LINES).split()
    }


@pytest.mark.parametrize("k", [0, 1, 2, 3])
@pytest.mark.parametrize(
    ("book", "encoding"), [("en-pride-and-prejudice.txt", "utf-8"), ("de-faust.latin1.txt", "latin-1")]
)
def test_moments_of_real_books(shared_data, book, encoding, k):
    expected = json.loads((shared_data / "text/expected.json").read_text())[book]["moments"][f"F{k}"]
    options = {"encoding": encoding}
    done = kr.run(
        "moments", shared_data / "text" / book, params={"k": k}, options=options, split_size=99_991, workers=0
    )
    assert done.result == expected


def test_a_moment_is_exact_past_64_bits_and_is_written_to_an_output(tmp_path):
    (tmp_path / "in.txt").write_text("a a a b b\n")
    done = kr.run("moments", tmp_path / "in.txt", tmp_path / "out", params={"k": "100"}, workers=0)
    assert done.result == 3**100 + 2**100
    assert json.loads(Path(done.files[0]).read_text()) == {"key": "F100", "value": 3**100 + 2**100}


@pytest.mark.parametrize("workers", [0, 2])
def test_pagerank_matches_networkx(tmp_path, workers):
    # Repeated edges, loops, and pages from 40 up that link to nothing.
    draw = random.Random(1)
    edges = [(f"p{draw.randrange(40)}", f"p{draw.randrange(50)}") for _ in range(200)] + [("p1", "p1")] * 2
    (tmp_path / "edges").write_text("# a comment\n\n" + "".join(f"{source}\t {target}\n" for source, target in edges))
    done = kr.run("pagerank", tmp_path / "edges", workers=workers, split_size=500, partitions=3)
    google = nx.google_matrix(graph := nx.DiGraph(edges))
    ranks = dict(done.pairs)
    vector = [ranks.pop(page) for page in graph]
    assert ranks == {}
    assert sum(vector) == pytest.approx(1, abs=1e-12)
    assert vector == pytest.approx(list(vector @ google), abs=1e-10)  # The one stationary distribution.
    assert done.warnings == []


@pytest.mark.parametrize(
    ("edges", "iterations", "ranks"),
    [("a b\n", 0, {"a": 0.5, "b": 0.5}), ("a b\n", 1, {"a": 0.2875, "b": 0.7125}), ("# nothing\n", 3, {})],
)
def test_pagerank_for_a_fixed_number_of_iterations(tmp_path, edges, iterations, ranks):
    (tmp_path / "edges").write_text(edges)
    done = kr.run("pagerank", tmp_path / "edges", params={"iterations": str(iterations)}, workers=0)
    assert dict(done.pairs) == pytest.approx(ranks)


def test_pagerank_names_a_line_that_is_no_edge(tmp_path):
    (tmp_path / "edges").write_text("a b\na b c\n")
    with pytest.raises(kr.InputError, match="an edge is two names with spaces or tabs between them, not 'a b c'"):
        kr.run("pagerank", tmp_path / "edges", workers=0)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1", "neither main"),
        ("mapper = combiner = print", "no reducer"),
        ("reducer = print; sort_values = True", "defines sort_values"),
        ("reducer = print; partitioner = len", "defines partitioner"),
    ],
)
def test_the_short_form_refuses_what_it_would_ignore(texts, tmp_path, source, cause):
    (program := tmp_path / "program.py").write_text(source)
    with pytest.raises(kr.UsageError, match=cause):
        kr.run(program, input=texts, workers=0)

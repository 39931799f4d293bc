"""Globs, against bash on random trees."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from kubereduce.base.errors import InputError, UsageError
from kubereduce.io.formats import ReadOptions, list_input
from tests.support.files import LOCAL, save

NAMES = ["a", "b", "ab", "B", "1", "02", "a.txt", "b.txt", "c.csv", "a-b", "a b", "é", "x]", "^", ".h", "k=1", "a,b"]
PIECES = [
    *["*", "*", "*", "?", "a", "b", ".txt", "*.*", ".h", r"a\ b", r"\^", "k=?"],
    *["[ab]", "[^a]", "[!a]", "[a-c]", "[]x]", "[[:digit:]]", "[^[:digit:]]", "[a^]"],
    *["{a,b}", "{a,ab}*", "{,a}b", "{0..2}", "{01..03}", "{a..c}", "{a,{b,1}}", "{a/*,b}", "*.{txt,csv}"],
]


def names(path, storage=LOCAL):
    try:
        return [file.name for file in list_input(storage, [path], ReadOptions())]
    except InputError as error:
        assert "no input matches" in str(error)
        return []


def random_tree(rng, folder, depth=0):
    for name in rng.sample(NAMES, rng.randint(2, 8)):
        if depth < 2 and rng.random() < 0.4:
            random_tree(rng, folder / name, depth + 1)
        else:
            save(folder / name, "line\n")


def random_glob(rng):
    def segment():
        return (
            "**" if rng.random() < 0.12 else "".join(rng.choices(PIECES, k=rng.choice([1, 1, 1, 2]))).replace("**", "*")
        )

    return "t/" + "/".join(segment() for _ in range(rng.choice([1, 1, 2, 2, 3]))) + rng.choice(["", "", "", "/"])


def files_of(match):
    """A folder that matches stands for the files in it."""
    inside = (file for file in Path(match).rglob("*") if not any(n[0] == "." for n in file.relative_to(match).parts))
    return [match] if os.path.isfile(match) else [str(file) for file in inside if file.is_file()]


@pytest.mark.parametrize("seed", range(6))
def test_a_glob_names_the_files_that_bash_does(tmp_path, monkeypatch, seed):
    bash = [shutil.which("bash"), "-O", "globstar", "-O", "nullglob", "-c"]
    if subprocess.run([*bash, "true"], capture_output=True).returncode:
        pytest.skip("bash is older than version 4")
    rng = random.Random(seed)
    monkeypatch.chdir(tmp_path)
    random_tree(rng, Path("t"))
    globs = [random_glob(rng) for _ in range(150)]
    script = "".join(f"printf '%s:' {glob}; echo\n" for glob in globs)
    lines = subprocess.check_output([*bash, script], text=True, env={"LC_ALL": "C.UTF-8"}).splitlines()
    expected = [sorted({file for match in line.split(":") if match for file in files_of(match)}) for line in lines]
    assert sum(map(bool, expected)) > 10
    assert dict(zip(globs, map(names, globs), strict=True)) == dict(zip(globs, expected, strict=True))


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("logs/[^a].txt", ["logs/b.txt"]),
        ("logs/*/", ["logs/day/c.txt"]),
        ("logs/{a,b}.txt", ["logs/a.txt", "logs/b.txt"]),
        ("logs/{b,a,a,none}*", ["logs/a.txt", "logs/b.txt"]),
        ("{logs/day,odd*}/*.txt", ["logs/day/c.txt", "odd [1]/a.txt"]),
        ("odd [1]/*.txt", ["odd [1]/a.txt"]),
        (r"*\[1]/*.txt", ["odd [1]/a.txt"]),
        ("{x}/*", ["{x}/_k=1/a"]),
        ("logs/_*", ["logs/_tmp/d.txt"]),
    ],
)
def test_globs(tmp_path, monkeypatch, glob, expected):
    monkeypatch.chdir(tmp_path)
    for name in ("logs/a.txt", "logs/b.txt", "logs/day/c.txt", "logs/_tmp/d.txt", "odd [1]/a.txt", "{x}/_k=1/a"):
        save(Path(name), "line\n")
    assert names(glob) == expected


def test_a_glob_that_misses_says_how_to_spell_a_bracket(tmp_path):
    save(tmp_path / "day/odd [1].txt", "")
    with pytest.raises(InputError, match=r"\\\[ and"):
        list_input(LOCAL, [f"{tmp_path}/*/odd [1].txt"], ReadOptions())


def test_endless_braces_are_refused(tmp_path):
    with pytest.raises(UsageError, match="over 10,000 paths"):
        names(f"{tmp_path}/{{1..99999999999}}")

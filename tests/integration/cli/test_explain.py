import re

JOB = """
    from operator import add

    def tokenise(path, line):
        raise AssertionError("a task ran")
        yield from ((word, 1) for word in line.split())

    def main(job, peek=False):
        counts = job.read().map(tokenise).reduce_by_key(add)
        if peek and counts.count():
            counts = counts.sort_by_key()
        counts.write()
"""

MODES = """
    from operator import add

    def parse(path, line):
        yield line, convert(line)

    def shout(key, value):
        print(key)
        yield key, value

    def total(key, values):
        yield key, sum(values)

    def main(job):
        global convert
        convert = len
        lengths = job.read().map(parse)
        convert = print
        lengths.map(shout).map(lambda key, value: [(key, 1)]).map_reduce(None, total).write("a")
        job.read().map(parse).map_reduce(None, shout, total).map(total).write("b")
        job.pairs([(1, 2)]).map(lambda key, value: [(key, 1)]).reduce(add)
"""


def files(folder):
    return {
        path: path.read_bytes() for path in folder.path.parent.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }


def test_it_names_functions_shuffles_and_splits_and_writes_nothing(folder, temporary):
    folder.write("job.py", JOB)
    before = files(folder)
    done = folder.succeed("explain", "job.py", "-i", "words.txt", "-o", "out", "--split-size", "2", "--partitions", "5")
    for fact in ["in 3 splits", r"tokenise \(job.py:3\)", "shuffle +into 5 partitions", r"add \(job.py:8\)", "write"]:
        assert re.search(fact, done.stdout), done.stdout
    assert (files(folder), list(temporary.iterdir()), done.stderr) == (before, [], "")
    assert not (folder.path / "out").exists()


def test_an_output_that_exists_is_left_alone(folder):
    folder.succeed("run", "wordcount", "-i", "words.txt", "-o", "out", "--workers", "0")
    before = files(folder)
    assert "write" in folder.succeed("explain", "sort", "-i", "words.txt", "-o", "out", "--overwrite").stdout
    assert files(folder) == before


def test_the_plan_ends_where_main_needs_a_result(folder):
    folder.write("job.py", JOB)
    plan = folder.succeed("explain", "job.py", "-i", "words.txt", "-p", "peek=true").stdout
    assert "tokenise (job.py:3)" in plan and "write" not in plan
    assert re.search(r"count.*job.py:9", plan.splitlines()[-1]) and "result" in plan.splitlines()[-1], plan


def test_a_manifest_and_streaming_commands_are_explained_and_mistakes_refused(folder):
    folder.write("job.yaml", folder.succeed("submit", "wordcount", "--partitions", "7", "--dry-run").stdout)
    assert "into 7 partitions" in folder.succeed("explain", "-f", "job.yaml", "-i", "words.txt").stdout
    assert "shuffle" in folder.succeed("explain", "--mapper", "cat", "--reducer", "uniq", "-i", "words.txt").stdout
    missing = folder.run("explain", "wordcount", "-i", "absent.txt")
    assert (missing.returncode, missing.stdout, "absent.txt" in missing.stderr) == (1, "", True)


def test_it_says_which_steps_run_in_columns_with_the_state_that_each_was_given(folder):
    folder.write("job.py", MODES)
    plan = folder.succeed("explain", "job.py", "-i", "words.txt").stdout
    follows = "in the interpreter: it follows a step that is not in columns"
    assert [" ".join(line.split()) for line in plan.splitlines() if "job.py" in line and "," in line] == [
        "map parse (job.py:3), in columns",
        "fused with shout (job.py:6), in the interpreter: job.py:7: a call to print",
        f"fused with lambda (job.py:18), {follows}",
        "reduce total (job.py:10), in columns",
        "map parse (job.py:3), in the interpreter: job.py:4: a call to convert",
        "shuffle into 1 partition, combined by total (job.py:10), in columns",
        "reduce shout (job.py:6), in the interpreter: job.py:7: a call to print",
        f"map total (job.py:10), {follows}",
        f"map lambda (job.py:20), {follows}",
        "fold add (job.py:20), in columns",
    ]
    assert plan.count("combined by the reducer's sum if the values are whole numbers") == 1
    off = folder.succeed("explain", "job.py", "-i", "words.txt", "--vectorize", "off").stdout
    assert (off.count("vectorize is off"), "in columns" in off, "the reducer's" in off) == (10, False, False)

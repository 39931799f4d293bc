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

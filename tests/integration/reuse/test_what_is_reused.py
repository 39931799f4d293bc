"""A rerun does only the work that changed. Every `rerun` also checks its answer against a fresh run's."""

from operator import add
from pathlib import Path

import pytest

import kubereduce as kr
from kubereduce.engine.settings import Tuning
from kubereduce.io import formats
from kubereduce.report.page import render
from tests.support.cuts import forced_cuts
from tests.support.jobs import NEEDED_MERGES
from tests.support.reusing import RECOMBINING, WORDS, Project, changes, tasks_run

ROUNDS = """
from collections import namedtuple
from operator import add
import kubereduce as kr

Word = namedtuple("Word", "text length")
STOP = {"a", "an", "of", "the"}

def words(path, line):
    kr.count("lines")
    return [(Word(word, len(word)), 1) for word in line.split() if word not in STOP]

def last(key, value):
    yield key.text, value / 0

def main(job):
    state = job.read().map(words).reduce_by_key(add).cache()
    for _ in range(2):
        top = job.broadcast({"most": state.fold(0, max), "stop": STOP})
        state = state.map(lambda key, n: [(key, n + top.value["most"])]).reduce_by_key(add).cache()
    names = job.pairs([("mill", "m"), ("river", "r")])
    state.map(last).join(names, "left").sort_by_key().write()
    return state.count(), state.sample(0.5).count(), [n for _, n in state.repartition(3).take(2)]
"""


@pytest.fixture
def mapped(monkeypatch):
    """The files that tasks have read."""
    names, read_split = [], formats.read_split

    def noting(storage, split, *rest, **more):
        names.extend(piece.file.url for piece in split.pieces)
        return read_split(storage, split, *rest, **more)

    monkeypatch.setattr(formats, "read_split", noting)
    return names


def test_a_reducer_that_is_fixed_in_the_same_file_runs_no_map(project):
    project.edit("job.py", '"|".join(lines)', "1 / 0")
    with pytest.raises(kr.JobFailed):
        project.run()
    project.write("job.py", f'"""Fixed."""\nimport json\nGLUE = "|"\n{WORDS}'.replace('"|".join', "GLUE.join"))
    outcome = project.rerun()
    assert (tasks_run(outcome, "map"), tasks_run(outcome, "reduce")) == (0, 2)
    assert changes(outcome) == ["reducer: `reducer` changed"]
    assert "2 of 2 reused" in (page := render(outcome.history)) and "reducer: `reducer` changed" in page
    assert tasks_run(project.rerun()) == 0


@pytest.mark.parametrize("tuning", [Tuning(), Tuning(inline_bytes=0, merge_width=2, **NEEDED_MERGES)])
def test_earlier_rounds_are_kept_though_a_step_is_added_before_them(project, tuning):
    project.write("job.py", ROUNDS)
    with pytest.raises(kr.JobFailed) as failure:
        project.run(tuning=tuning)
    finished = [stage for stage in failure.value.history.stages if stage.done == stage.tasks]
    project.edit("job.py", "value / 0", "value")
    project.edit("job.py", "def main(job):", "def main(job):\n    unused = job.pairs([]).map(last)")
    assert not any(stage.attempts for stage in project.rerun(tuning=tuning).history.stages[:7]) and len(finished) >= 7
    assert tasks_run(project.rerun(tuning=tuning)) == 0


def test_one_file_among_twenty_has_at_most_four_mapped(tmp_path, mapped):
    project = Project(tmp_path, files=20)
    project.run()
    for name in ["in/005.txt", "in/0.txt", "in/999.txt", "in/135.txt", "in/100.txt"]:
        for change in (lambda name: project.write(name, "new words\n"), lambda name: (tmp_path / name).unlink()):
            change(name)
            mapped.clear()
            outcome = project.run()
            assert len(mapped) <= 4
            assert outcome.pairs == project.run(reuse=None).pairs


def test_many_small_files_share_tasks_and_other_paths_find_them(tmp_path, mapped):
    project = Project(tmp_path, files=640)
    assert tasks_run(project.run(), "map") == 8
    mapped.clear()
    project.run(input=sorted(map(str, (tmp_path / "in").iterdir()))[1:])
    assert len(mapped) == 79


def test_cut_files_stay_cut_as_they_were_when_the_input_grows(project, mapped, monkeypatch):
    monkeypatch.setattr("kubereduce.engine.planning.sizing.split_size", lambda size, slots: size // 5)
    project.write("job.py", "def mapper(path, row):\n    yield row['n'], row['text']")
    table = "n,text\n" + "".join(f'{n},"two\nlines"\n' for n in range(200))
    project.options["input"] = str(project.folder / "tables")
    project.write("tables/a.csv", table)
    assert "scan" in [stage.name for stage in project.run().history.stages]
    assert tasks_run(same := project.run()) == 0, changes(same)
    project.write("tables/b.csv", table + table.removeprefix("n,text\n"))
    mapped.clear()
    project.run()
    assert {Path(name).name for name in mapped} == {"b.csv"}
    project.rerun()


def test_another_partition_count_maps_nothing(project, mapped):
    project.run()
    for partitions in (5, 1):
        mapped.clear()
        project.run(partitions=partitions)
        assert not mapped
        assert tasks_run(project.rerun(partitions=partitions)) == 0


def test_maps_that_a_reducer_has_combined_serve_only_reducers_that_allow_it(project):
    project.write("job.py", WORDS.replace("yield word, line", "yield word, 1").replace('"|".join(lines)', "sum(lines)"))
    assert project.rerun().history.stages[0].combined
    project.edit("job.py", "sum(lines)", "sum(lines) * 2")
    assert tasks_run(project.rerun(), "map") == 0
    project.edit("job.py", "sum(lines) * 2", "len(list(lines))")
    assert "combined the values early" in changes(project.rerun())[0]
    project.edit("job.py", "len(list(lines))", "max(lines)")
    assert tasks_run(project.rerun(), "map") == 0


@pytest.mark.parametrize(
    "write", ["", "format='csv.gz'", "format='parquet', partition_by='size'", "format='files'"], ids=str
)
def test_an_unchanged_job_writes_the_same_files_without_a_task(project, write):
    pair = "(path[-7:] + line[4], line.encode())" if "files" in write else "(None, {'size': len(line), 'line': line})"
    project.write("job.py", f"def main(job):\n    job.read().map(lambda path, line: [{pair}]).write({write})")
    first, second = (project.run(output=project.folder / name) for name in ("first", "second"))
    assert tasks_run(second) == 0
    assert [Path(each).read_bytes() for each in second.files] == [Path(each).read_bytes() for each in first.files] != []


def test_a_task_that_was_cut_is_kept_as_one(project):
    with forced_cuts(1):
        first = project.rerun()
    assert tasks_run(first, "map") > 2 and tasks_run(first, "reduce") > 2
    assert tasks_run(project.rerun()) == 0
    with forced_cuts(2):
        project.rerun(partitions=3)


@pytest.mark.parametrize(
    "shuffle",
    [
        "map(mapper).reduce_by_key(add)",
        "map(mapper).fold_by_key('>', add)",
        "map(mapper).aggregate_by_key((), lambda seen, line: (*seen, line), add)",
        "map_reduce(mapper, reducer, lambda word, lines: [(word, '|'.join(lines))], partitioner=len)",
        "map(mapper).map_values(len).map_reduce(None, lambda key, sizes: [(key, sum(sizes))])",
    ],
)
def test_a_new_day_is_merged_with_one_result_for_the_days_before(tmp_path, monkeypatch, shuffle):
    monkeypatch.setattr("kubereduce.io.formats.lasting_splits._PACK_BYTES", 1)
    project = Project(tmp_path, files=60)
    project.options["tuning"] = Tuning(**RECOMBINING)
    project.write("job.py", f"from operator import add\n{WORDS}\ndef main(job):\n    job.read().{shuffle}.write()")

    def ran():
        maps, merge, _ = project.rerun().history.stages
        return maps.tasks - maps.reused, merge.reused < merge.tasks

    assert ran() == (20, True)
    project.write("in/990.txt", "the mill 1\n")
    assert ran() == (1, False)
    assert tasks_run(project.run()) == 0
    project.write("in/300.txt", "a new middle\n")
    assert ran() == (1, True)


def test_the_verbs(project):
    chain = "job.read().filter(lambda path, line: '5' not in line).map_values(lambda line: line[4:]).key_by(len)"
    project.write("job.py", f"def main(job):\n    return {chain}.distinct().count_by_key().top(3)")
    before = project.rerun().result
    assert tasks_run(project.rerun()) == 0
    for old, new in [("'5'", "'m'"), ("4:", "5:"), ("(len)", "(str)")]:
        project.edit("job.py", old, new)
        assert before != (before := project.rerun().result)


def test_a_session_takes_what_another_has_kept_unless_it_is_damaged(project):
    def lengths(scale):
        options = {"workers": 0, "reuse": project.kept, "tuning": Tuning(inline_bytes=0)}
        with kr.session(**options) as job:
            lines = job.read(project.folder / "in").map(lambda path, line: [(line[4], scale)])
            totals = lines.reduce_by_key(add).sort_by_key().collect()
        return totals, tasks_run(job.close())

    assert lengths(1) == ([("m", 6), ("r", 6)], 4)
    assert lengths(1) == ([("m", 6), ("r", 6)], 0)
    assert lengths(2) == ([("m", 12), ("r", 12)], 4)
    for path in project.stored("data"):
        path.write_bytes(b"damaged")
    assert lengths(1) == ([("m", 6), ("r", 6)], 4)


def test_a_step_that_opts_out_runs_again_with_its_dependants(project):
    project.write("ticket", "1")
    main = """
def stamped(key, value):
    yield key, value + Path(TICKET).read_text()

def main(job):
    job.read().map_reduce(mapper, reducer).cache().map(stamped, reuse=False).sort_by_key().write()
    return job.read(reuse=False).count()
"""
    project.write("job.py", f"from pathlib import Path\nTICKET = {str(project.folder / 'ticket')!r}\n{WORDS}{main}")
    project.rerun()
    project.write("ticket", "2")
    outcome = project.rerun()
    assert [stage.reused for stage in outcome.history.stages] == [2, 2, 0, 0, 0], changes(outcome)
    assert changes(outcome)[0] == "stamped: reuse=False"
    assert "its input comes from a step that is not kept" in changes(outcome)[1]


def test_a_class_as_a_mapper_and_records_that_were_set_aside(project):
    source = """
    class Model:
        def __call__(self, path, line):
            yield line, 1 / ("mill 5" not in line)

    def main(job):
        job.read().map(Model, max_errors=1, errors_to="bad").write()
    """
    project.write("job.py", source)
    project.rerun()
    project.write("job.py", "\n\n" + source)
    outcome = project.rerun()
    assert outcome.history.stages[0].reused == 1 and len(outcome.writes["bad"]) == 1
    assert changes(outcome)[0] == "Model: it set records aside, so they are tried again"

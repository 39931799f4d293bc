"""Running a pipeline on given pairs, spread over as many tasks as a test asks for."""

import tempfile
from pathlib import Path

import kubereduce as kr
from kubereduce.launch.local.runner import Tuning

LINE_BYTES = 6
# With these, a few pairs take the paths of a large job: spills, stored runs, tree merges and broadcast joins.
SQUEEZED = Tuning(
    buffer_bytes=200, batch_pairs=2, inline_bytes=0, merge_width=2, broadcast_over_bytes=0, broadcast_ratio=1
)
# Fields of a Tuning that give a few pairs a merge level: in a bucket, as if it paid, or anywhere, as if it were needed.
PAYING_MERGES = {"merge_saves_reads": -1000, "merge_task_bytes": 1500}
NEEDED_MERGES = {"most_offsets": 0, "most_fences": 0, "wide_sections": 1, "merge_task_bytes": 1500}
SETTINGS = {
    "one task": {"workers": 0},
    "a task a pair": {"workers": 0, "split_size": LINE_BYTES, "partitions": 3},
    "spilling": {"workers": 0, "split_size": 4 * LINE_BYTES, "partitions": 2, "tuning": SQUEEZED},
}
PROCESSES = {"workers": 2, "split_size": 2 * LINE_BYTES, "partitions": 3}


def run_on(pairs, pipeline, **settings):
    """Run `pipeline(job, dataset)`, where the dataset holds `pairs`. Each pair comes from one line of a real file."""

    def main(job):
        return pipeline(job, job.read().map(lambda path, line: [pairs[int(line)]]))

    with tempfile.TemporaryDirectory() as folder:
        numbers = Path(folder, "numbers.txt")
        numbers.write_text("".join(f"{number:0{LINE_BYTES - 1}}\n" for number in range(len(pairs))))
        return kr.run(main, input=str(numbers), **{"workers": 0, "max_attempts": 1, **settings})


def evaluate(pairs, pipeline, **settings):
    """The very object that `pipeline(dataset)` gives in `main`, with a dataset collected first."""
    answers = []

    def keep(job, dataset):
        answer = pipeline(dataset)
        answers.append(answer.collect() if isinstance(answer, kr.Dataset) else answer)

    run_on(pairs, keep, **settings)
    return answers[-1]

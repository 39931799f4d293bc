"""The local runner where Linux's own facilities are missing. This imitates what differs on macOS, and is no Mac."""

import json
import resource

ELSEWHERE = """
    import os, select, sys

    # These choose their platform's code when they are imported, and the kernel is still this one.
    import ctypes, psutil, sysconfig, urllib.request, uuid
    sysconfig.get_config_vars()

    sys.platform = "darwin"
    linux = "sched_getaffinity pidfd_open memfd_create eventfd pipe2 posix_fadvise posix_fallocate fdatasync"
    for name in [*linux.split(), "copy_file_range", "splice", "O_TMPFILE", "O_PATH"]:
        vars(os).pop(name, None)
    os.process_cpu_count = os.cpu_count
    vars(select).pop("epoll", None)
"""
PROGRAM = """
    import multiprocessing, os

    from helper import Word

    def mapper(path, line):
        if not os.path.exists("crashed"):
            open("crashed", "w").close()
            os._exit(1)
        return [(word, Word(multiprocessing.get_start_method())) for word in line.split()]

    def main(job):
        words = job.read().map(mapper).cache()
        words.map_reduce(None, lambda word, values: [(word, len(list(values)))], partitions=300).write()
        return words.take(1)[0][1].started_by
"""


def test_a_job_runs_without_fork_with_few_descriptors_and_a_linked_temporary_folder(folder, temporary):
    folder.write("platform/sitecustomize.py", ELSEWHERE)
    folder.write("helper.py", "import collections\nWord = collections.namedtuple('Word', 'started_by')")
    folder.write("job.py", PROGRAM)
    folder.write("words.txt", "b a\nb\n" * 150)
    (folder.path / "tmp").symlink_to(temporary)
    flags = ["-i", "words.txt", "-o", "out", "--workers", "2", "--memory", "1Gi", "--split-size", "3"]
    env = {"PYTHONPATH": folder.path / "platform", "TMPDIR": folder.path / "tmp"}

    with folder.start(
        "run", "job.py", *flags, env=env, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    ) as process:
        out, err = process.communicate()

    assert (process.returncode, out) == (0, '"spawn"\n'), err
    assert "exited with code 1" in err
    assert "Warning" not in err
    lines = [line for part in folder.path.glob("out/part-*") for line in part.read_text().splitlines()]
    assert {pair["key"]: pair["value"] for pair in map(json.loads, lines)} == {"a": 150, "b": 300}
    assert [path for path in temporary.rglob("*") if path.is_file()] == []

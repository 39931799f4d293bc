"""The default number of workers under a CPU limit, with the kernel's files laid out as container runtimes do."""

import os

import pytest

from kubereduce.launch.local.cores import cores

V2, V1 = "cgroup2 cgroup2 rw", "cgroup cgroup rw,cpu,cpuacct"


def v1(quota, folder="."):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 50_000}


@pytest.mark.parametrize(
    ("membership", "filesystem", "root", "files", "expected"),
    [
        ("0::/", V2, "/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", V2, "/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", V2, "/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", V2, "/", {"cpu.max": "max 100000"}, 16),
        ("0::/", V2, "/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/", V2, "/", {"cpu.max": ""}, 16),
        ("0::/pod/a:b", V2, "/", {"pod/a:b/cpu.max": "800000 100000", "pod/cpu.max": "400000 100000"}, 4),
        ("0::/pod/a", V2, "/", {"pod/cpu.max": "400000 100000", "pod/b/cpu.max": "100000 100000"}, 4),
        ("3:cpuset:/other\n2:cpu,cpuacct:/docker/a\n0::/", V1, "/docker/a", v1(150_000), 3),
        ("2:cpu,cpuacct:/docker/a\n1:cpuset:/", V1, "/", v1(-1) | v1(100_000, "docker/a"), 2),
        ("2:cpu,cpuacct:/docker/a", V1, "/docker/b", v1(100_000), 16),
        ("2:cpu,cpuacct:/", V1, "/", v1(-1), 16),
        ("nonsense", V2, "/", {}, 16),
    ],
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, membership, filesystem, root, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    mounts = f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 {root} {tmp_path}/mount rw shared:4 - {filesystem}"
    for name, text in {"../cgroup": membership, "../mountinfo": mounts, **files}.items():
        (file := (tmp_path / "mount" / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
    assert cores(tmp_path) == expected


def test_without_cgroups_every_core_counts(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert cores(tmp_path) == os.cpu_count()

"""Spill files, which the kubelet can count only if they have names."""

import os
import tempfile

from kubereduce.base import disk


def test_only_a_pods_spill_files_have_names_and_a_killed_workers_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(disk, "_named", False)
    with disk.spill_file():
        assert os.listdir(tmp_path) == []

    disk.name_spill_files()
    with disk.spill_file() as file:
        os.link(file.name, left := f"{file.name}-left")
    disk.remove_spill_files(os.getpid() * 10)
    assert list(map(str, tmp_path.iterdir())) == [left]
    disk.remove_spill_files(os.getpid())
    assert os.listdir(tmp_path) == []

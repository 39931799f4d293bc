import tempfile

import pytest

from kubereduce.io.storage import Storage
from tests.support.minio import bucket, proxy  # noqa: F401
from tests.support.outputs import Place


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    return Place(Storage(), str(tmp_path / "disk"))


@pytest.fixture
def named(disk):
    """The disk, for commits of files that the program has named."""
    return Place(disk.storage, disk.root, names_parts=True)


@pytest.fixture
def s3(bucket):  # noqa: F811
    return Place(bucket.storage, bucket.url)


@pytest.fixture(params=["disk", "s3"])
def place(request):
    """The same test, on the local disk and on MinIO."""
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def workspaces(tmp_path_factory, monkeypatch):
    """This test's TMPDIR, so that gc sees no one else's runs."""
    folder = tmp_path_factory.mktemp("tmp")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder

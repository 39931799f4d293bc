"""A newcomer's five jobs, submitted with local input from the files that run on a laptop."""

import io
import json
import zipfile
from importlib import metadata

import pytest

from tests.support.cli import Shell
from tests.support.new_jobs import CASES, PROGRAMS, Answer


def publish_pillow(sandbox):
    """The URL of a package index in the test's bucket, with this environment's Pillow packed as a wheel again."""
    pillow, bucket, wheel = metadata.distribution("pillow"), sandbox.bucket, io.BytesIO()
    tag = pillow.read_text("WHEEL").partition("Tag: ")[2].split()[0]
    if not (tag.startswith("cp311-") and "manylinux" in tag):
        pytest.skip(f"the image runs Python 3.11 on Linux, and this environment's Pillow is for {tag}")
    with zipfile.ZipFile(wheel, "w") as archive:
        for file in pillow.files:
            if file.suffix != ".pyc":
                archive.write(file.locate(), file)
    name = f"pillow-{pillow.version}-{tag}.whl"
    bucket.put(f"index/{name}", wheel.getvalue())
    page = f'<!doctype html><a href="{name}">{name}</a>'
    bucket.client.put_object(Bucket=bucket.name, Key="index/page", Body=page, ContentType="text/html")
    bucket.make_public("index/")
    # pip adds `/pillow/`, and an object's key cannot end in a slash, so that goes into a query which the store ignores.
    return f"{sandbox.storage['endpoint']}/{bucket.name}/index/page?project="


@pytest.mark.parametrize("name", CASES)
def test_a_newcomers_job_runs_on_the_cluster(name, sandbox, tmp_path):
    bucket = sandbox.bucket
    flags, check = CASES[name](tmp_path)
    if name == "thumbnails":
        flags += ["--package-index", publish_pillow(sandbox)]
    places = ["--input", ".", "--upload", bucket.url("uploads"), "--output", bucket.url("out")]

    done = Shell.of(sandbox, tmp_path).succeed("submit", PROGRAMS / f"{name}.py", *places, *flags, "--workers", "2")

    check(Answer(json.loads(done.stdout or "null"), {key: bucket.get(key) for key in bucket.keys("out/part-")}))
    assert "warning" not in done.stderr

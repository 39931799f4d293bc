"""An installed copy works outside the checkout. It borrows this environment's libraries, so no index is needed."""

import os
import site
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from tests.e2e.harness.shell import ROOT, find_tool
from tests.support.cli import environment
from tests.support.index import isolate_pip

PIP_OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    (built,) = folder.iterdir()
    return built


def test_the_wheel_holds_both_packages_with_their_types_and_the_licence(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    folders = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
    assert folders == {"kubereduce", "kubereduce_operator"}
    assert "kubereduce/py.typed" in names
    assert any(name.endswith("/licenses/LICENSE") for name in names)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_job(source, wheel, tmp_path, monkeypatch):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    isolate_pip(monkeypatch)
    root = tmp_path / "environment"
    venv.create(root, symlinks=True)
    Path(sysconfig.get_path("purelib", "venv", {"base": root}), "lent.pth").write_text(
        "\n".join(site.getsitepackages())
    )

    def run(command, *arguments):
        settings = {"cwd": tmp_path, "env": environment({"PYTHONPATH": None}), "capture_output": True, "text": True}
        done = subprocess.run([root / "bin" / command, *arguments], **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run("python", "-m", "pip", "install", "--ignore-installed", "--no-compile", *PIP_OFFLINE, package)

    assert run("python", "-c", "import kubereduce; print(kubereduce.__file__)").startswith(f"{root}{os.sep}")
    (tmp_path / "words.txt").write_text("b a b\n")
    assert run("kubereduce", "run", "wordcount", "-i", "words.txt", "--output-format", "text") == "a\t1\nb\t2\n"
    assert "<h2>Timeline</h2>" in run("kubereduce", "report", "--output", "-")
    assert run("kubectl-mapreduce", "--help").startswith("Usage: kubectl mapreduce [OPTIONS] COMMAND")


@pytest.mark.skipif(not (find_tool("helm") or os.environ.get("CI")), reason="no helm: run tests/e2e/cluster/install.sh")
def test_the_chart_packages_with_its_crds_and_the_package_lints(tmp_path):
    helm = [find_tool("helm"), "--kubeconfig", os.devnull]
    subprocess.run([*helm, "package", ROOT / "charts/kubereduce", "--destination", tmp_path], check=True)
    (package,) = tmp_path.iterdir()
    with tarfile.open(package) as archive:
        assert {path.name for path in (ROOT / "crds").iterdir()} <= {Path(name).name for name in archive.getnames()}
    values = "image.repository=kubereduce,demoMinio.enabled=true"
    subprocess.run([*helm, "lint", "--strict", package, "--set", values], check=True)

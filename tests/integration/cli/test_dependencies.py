import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import pytest

from kubereduce.base.errors import InstallInterrupted, ProgramError
from kubereduce.launch.usercode import installer
from kubereduce.launch.usercode.dependencies import install, resolve
from tests.support.cli import kubereduce
from tests.support.index import header, isolate_pip, serve_index


@pytest.fixture
def index(tmp_path, monkeypatch):
    isolate_pip(monkeypatch)
    monkeypatch.setenv("KUBEREDUCE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "index").mkdir()
    with serve_index(tmp_path / "index") as index:
        index.add("stemmer", "1.0")
        index.add("stemmer", "2.0", "from suffixes import PLURAL", requires=["suffixes", "msgspec"])
        index.add("suffixes", "1.0", "PLURAL = 's'")
        yield index


def packages_in(folder):
    return {found.name: found.version for found in metadata.distributions(path=[folder])}


def test_a_program_without_a_header_imports_no_installer():
    script = (
        "import sys; from kubereduce.launch.usercode.dependencies import install;"
        "print(install('import os  # a script', None), "
        "{'kubereduce.launch.usercode.installer', 'tomllib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None set()\n"


@pytest.mark.parametrize(
    "source",
    [
        header(),
        header("msgspec>=0.1", "PyYAML"),
        header("kubereduce>=99"),
        header("stemmer; python_version < '3'"),
        '# /// script\n# requires-python = ">=3.11"\n#\n# [tool.other]\n# x = 1\n# ///\n',
        "text = '# /// script'\n",
    ],
)
def test_a_header_that_is_met_already_asks_no_index(index, source):
    assert install(source, index.url) is None
    assert index.requests == []


def test_only_what_is_missing_is_installed_and_only_once(index):
    source = "\ufeff" + header("stemmer").replace("\n", "\r\n")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(install, [source] * 2, [index.url] * 2)
    assert first == second
    assert packages_in(first) == {"stemmer": "2.0", "suffixes": "1.0"}
    assert list(Path(first).parent.iterdir()) == [Path(first)]

    index.requests.clear()
    assert install(source, index.url) == first
    assert index.requests == []


def test_an_outage_is_waited_out_and_later_pods_get_the_first_ones_versions(index, monkeypatch, tmp_path):
    monkeypatch.setattr(installer, "_RETRY_SECONDS", (0,))
    source, index.outages = header("stemmer"), 1
    pins = resolve(source, index.url, lambda ask: ask())
    assert pins == ["stemmer==2.0", "suffixes==1.0"]
    index.requests.clear()
    assert install(source, index.url, pins) and index.requests == [], "the coordinator installs once"

    index.add("suffixes", "9.0")
    monkeypatch.setenv("KUBEREDUCE_CACHE", str(tmp_path / "another pod"))
    monkeypatch.setattr(installer, "_RETRY_SECONDS", ())
    index.outages = 1
    with pytest.raises(InstallInterrupted, match="cannot install stemmer"):
        install(source, index.url, pins)
    assert packages_in(install(source, index.url, pins)) == {"stemmer": "2.0", "suffixes": "1.0"}


def test_another_version_shadows_the_installed_one_without_removing_it(index, monkeypatch):
    installed = metadata.version("iniconfig")
    index.add("iniconfig", "999.0")
    monkeypatch.setenv("KUBEREDUCE_PACKAGE_INDEX", index.url)
    assert packages_in(install(header("iniconfig==999.0"), None)) == {"iniconfig": "999.0"}
    assert metadata.version("iniconfig") == installed


def test_the_engines_own_packages_are_not_replaced(index, tmp_path):
    index.add("msgspec", "0.0.1")
    with pytest.raises(ProgramError, match=r"(?s)cannot install msgspec==0\.0\.1.*held at their installed versions"):
        install(header("msgspec==0.0.1"), index.url)
    assert list((tmp_path / "cache" / "packages").iterdir()) == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (header("--index-url=http://127.0.0.1:1"), "header is not valid"),
        ("# /// script\n# dependencies = [\n# ///\n", "header is not valid"),
        ('# /// script\n# dependencies = "stemmer"\n# ///\n', r"Expected `array`, got `str` - at `\$.dependencies`"),
        ('# /// script\n# requires-python = "<3"\n# ///\n', "requires Python <3, and this is 3"),
        ("# /// script\n# dependencies = []\nimport os\n", "end with the line '# ///'"),
        (header() + "\n" + header(), "more than one"),
    ],
)
def test_a_bad_header_is_refused(index, source, message):
    with pytest.raises(ProgramError, match=message):
        install(source, index.url)


def test_run_gives_main_and_workers_the_declared_packages(index, tmp_path):
    (tmp_path / "words.txt").write_text("cats\n")
    (tmp_path / "job.py").write_text(
        header("stemmer>=2")
        + "import stemmer\n"
        + "def main(job):\n"
        + "    stems = job.read().map(lambda _, word: [(word.removesuffix(stemmer.PLURAL), stemmer.VERSION)])\n"
        + "    return stems.collect()\n"
    )
    done = kubereduce("run", "job.py", "--input", "words.txt", "--package-index", index.url, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["cat", "2.0"]]
    assert "Installing stemmer>=2" in done.stderr


def test_a_package_that_the_index_lacks_fails_the_run_by_name(index, tmp_path):
    (tmp_path / "job.py").write_text(header("absent") + "def main(job): return 1\n")
    done = kubereduce("run", "job.py", "--package-index", index.url, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "No matching distribution found for absent" in done.stderr
    assert "Traceback" not in done.stderr and "try again" not in done.stderr

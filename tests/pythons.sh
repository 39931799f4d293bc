#!/bin/bash
# Runs the tests of captured and translated code, the examples, and TLS to old clusters, on other Pythons from conda-forge.
#   pythons.sh VERSION...
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v micromamba >/dev/null; then
  echo "Not testing Python $*: micromamba is not on PATH." >&2
  [ -z "${CI:-}" ]
  exit
fi

for version in "$@"; do
  [[ $(.venv/bin/python --version) != "Python $version."* ]] || continue  # The other suites run on that one.
  prefix=$PWD/.venv-$version
  [ -x "$prefix/bin/python" ] || micromamba create -qy -p "$prefix" -c conda-forge "python=$version" pip
  if ! [ "$prefix/.installed" -nt pyproject.toml ] || ! [ "$prefix/.installed" -nt constraints.txt ]; then
    "$prefix/bin/python" -m pip install --quiet --no-compile --constraint constraints.txt --editable . \
      hypothesis pandas pytest pytest-timeout pytest-xdist
    touch "$prefix/.installed"
  fi
  "$prefix/bin/python" -m pytest -n auto tests/integration/capture tests/integration/api/test_{columns,examples,rounds}.py \
    tests/unit/engine/test_random_programs.py tests/integration/test_old_clusters.py
done

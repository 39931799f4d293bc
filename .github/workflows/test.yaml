name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      KUBEREDUCE_E2E_PROVIDER: kind
      KUBEREDUCE_E2E_MINIO_IMAGE: ${{ vars.MINIO_IMAGE }} # Unset, the image in tests/e2e/cluster/minio.yaml applies.
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      # `make test` takes helm, kubectl and MinIO from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: make test

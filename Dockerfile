# One image serves the operator and every job pod. The base must offer `python` (3.11 or later) with `venv`.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

# The dependency list alone, so that other edits of pyproject.toml keep the slow layer below.
FROM ${BASE_IMAGE} AS requirements
COPY pyproject.toml /
RUN python -c 'import tomllib; print(*tomllib.load(open("/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    > /requirements.txt

FROM ${BASE_IMAGE} AS dependencies
ARG PIP_INDEX_URL
COPY --from=requirements /requirements.txt /opt/kubereduce/
COPY constraints.txt /opt/kubereduce/
# pip compiles what it installs. The standard library is compiled too, as slim images ship without its bytecode and
# pods cannot write any. pip stays, for the dependencies that a program declares.
RUN python -m venv /opt/kubereduce \
    && cd /opt/kubereduce \
    && bin/pip install --quiet --no-cache-dir --requirement requirements.txt --constraint constraints.txt \
    && python -m compileall -qq -x 'site-packages|/tests?/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && useradd --uid 65532 --user-group --no-log-init --home-dir /tmp kubereduce
# USER names the account even where a cluster assigns a UID that has no passwd entry.
ENV PATH=/opt/kubereduce/bin:$PATH HOME=/tmp USER=kubereduce PYTHONUNBUFFERED=1

FROM dependencies AS package
ARG PIP_INDEX_URL
RUN pip install --quiet --no-cache-dir --constraint /opt/kubereduce/constraints.txt hatchling
COPY . /source
RUN pip install --quiet --no-cache-dir --no-index --no-deps --no-build-isolation --no-warn-script-location \
    --root /package /source

FROM dependencies
COPY --from=package /package /
USER 65532:65532
WORKDIR /tmp
CMD ["python", "-m", "kubereduce_operator"]

"""The latest version of each record, from many small JSON files."""


def mapper(path, record):
    yield record["id"], record


def reducer(id, versions):
    yield None, max(versions, key=lambda record: record["updated"])

"""The roll-up for the cluster, where a program is one file."""


def mapper(path, request):
    if int(request["status"]) == 200:
        yield request["page"], int(request["bytes"])


def reducer(page, sizes):
    yield page, sum(sizes)


combiner = reducer

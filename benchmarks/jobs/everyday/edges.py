"""Jobs over a graph's weighted edges, as lines of text with tabs, after a comment."""


def endpoints(path, line):
    if line.startswith("#"):
        return
    source, target, _ = line.split("\t")
    yield source, (1, 0)
    yield target, (0, 1)


def degrees(node, values):
    values = list(values)
    yield node, {"out": sum(v[0] for v in values), "in": sum(v[1] for v in values)}


def undirected(path, line):
    if line and line[0] != "#":
        a, b = map(int, line.split("\t")[:2])
        yield (min(a, b), max(a, b)), a < b


def mutual(pair, directions):
    if len(set(directions)) == 2:
        yield pair


def weighted(path, line):
    fields = line.strip().split("\t")
    if len(fields) == 3:
        yield int(fields[0]), (int(fields[1]), float(fields[2]))


def strongest(node, links):
    target, weight = max(links, key=lambda link: link[1])
    yield node, f"{target}:{weight}"


JOBS = {
    "degrees": (endpoints, degrees),
    "mutual-links": (undirected, mutual),
    "strongest-link": (weighted, strongest),
}

"""`main` and a task hash the same text."""

SCRIPT_IS_REFUSED = "hash() of a str"


def main(job):
    names = ["ash", "elm", "fir"]
    by_hash = {hash(name): name for name in names}
    return job.pairs(enumerate(names)).map(lambda key, name: [(key, by_hash.get(hash(name)))]).collect()

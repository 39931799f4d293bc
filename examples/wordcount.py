"""Count words, in the short form: a mapper, a reducer and a combiner.

kubereduce run examples/wordcount.py --input examples/data/text
"""


def mapper(path, line):
    for word in line.split():
        yield word, 1


def reducer(word, counts):
    yield word, sum(counts)


combiner = reducer

"""`hash` of numbers, and inside `__hash__`, needs no agreement between processes."""


class Word:
    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return fold(self.text) == fold(other.text)

    def __hash__(self):
        return hash(fold(self.text))


def fold(text):
    return text.lower()


STOP = {Word("The")}


def main(job):
    words = job.pairs(enumerate(["the", "end"]))
    return words.map(lambda key, text: [(hash((key, 1.5)) % 7, Word(text) in STOP)]).collect()

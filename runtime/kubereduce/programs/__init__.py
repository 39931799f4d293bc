"""The built-in programs. They use the public API alone, so each can be copied as the start of a new program."""

NAMES = ("wordcount", "grep", "sort", "index", "moments", "pagerank", "tree-train", "tree-predict")

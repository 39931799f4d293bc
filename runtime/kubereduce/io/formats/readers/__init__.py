"""A reader for each input format. Each turns a piece of a file into runs of records, and is imported when needed."""

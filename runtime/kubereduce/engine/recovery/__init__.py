"""The names of results, by which a replacement coordinator redoes only unfinished work."""

"""Keys, values and batches of pairs, as Python objects or in typed columns."""

"""A writer for each output format. What a format cannot hold faithfully is an error, never an approximation."""

"""A user's program on its way to a worker: found, packed, and given its packages and parameters."""

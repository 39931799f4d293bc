"""A user's program on its way to a worker: found, packed, given its packages, and blamed for its own errors."""

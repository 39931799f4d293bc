"""Hands tasks to workers, and picks each one's single winner. It does not know what a task computes."""

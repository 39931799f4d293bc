"""Runs `main`, turns its actions into stages of tasks, and picks each task's one winner. It is single-threaded."""

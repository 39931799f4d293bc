"""The processes that run tasks, and the host that starts and watches them."""

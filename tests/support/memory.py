"""How far a process grows. Sampled, because getrusage's peak is inherited from the parent process."""

import threading
import time

import psutil


def watch_growth():
    """Returns a function that gives the most bytes by which this process has grown since."""
    process = psutil.Process()
    sizes = [process.memory_info().rss]

    def sample():
        while True:
            sizes.append(process.memory_info().rss)
            time.sleep(0.005)

    threading.Thread(target=sample, daemon=True).start()
    return lambda: max(sizes) - sizes[0]

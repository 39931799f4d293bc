"""What stands on the screen, as a terminal emulator renders it."""

import os
import re
import termios
from contextlib import suppress

import pyte

CHATTY = """
    import os, time

    def wait_for(name):
        while not os.path.exists(name):
            time.sleep(0.01)

    def mapper(path, line):
        if line == "b":
            wait_for("speak")
            print("one\\ntwo")
            wait_for("finish")
        yield line, 1
"""


class Terminal:
    def __init__(self, columns):
        self._screen = pyte.Screen(columns, 24)
        self._stream = pyte.ByteStream(self._screen)
        self._master, self.slave = os.openpty()
        termios.tcsetwinsize(self.slave, (24, columns))

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def wait_for(self, pattern):
        while not re.fullmatch(pattern, self.text):
            self._stream.feed(os.read(self._master, 4096))

    def read_to_the_end(self):
        with suppress(OSError):
            while data := os.read(self._master, 4096):
                self._stream.feed(data)
        os.close(self._master)


def test_bars_stay_below_what_the_program_prints_and_leave_no_trace(folder):
    folder.write("job.py", CHATTY)
    folder.write("a.txt", "aaaaaa\nb\n")
    terminal = Terminal(columns=60)
    arguments = ["run", "job.py", "-i", "a.txt", "--split-size", "5", "--no-speculation", "--output-format", "text"]
    bars = r"mapper \(job.py:7\) .* \d+% 1/2 tasks.*\n[\d.]+ s  Mapping"
    process = folder.start(*arguments, env={"TERM": "xterm"}, stdout=terminal.slave, stderr=terminal.slave)
    os.close(terminal.slave)
    try:
        terminal.wait_for(bars)
        folder.write("speak", "")
        terminal.wait_for(f"one\ntwo\n{bars}")
        folder.write("finish", "")
        terminal.read_to_the_end()
        assert process.wait() == 0
    finally:
        process.terminate()
    assert re.fullmatch(r"one\ntwo\naaaaaa +1\nb +1\nSucceeded in [\d.]+ s: 1 round", terminal.text)


def test_a_quiet_run_still_shows_what_its_workers_print(folder):
    folder.write("job.py", "def mapper(path, line):\n    print('saw', line)\n")
    terminal = Terminal(columns=60)
    with folder.start("run", "job.py", "-i", "words.txt", "--quiet", stderr=terminal.slave) as process:
        os.close(terminal.slave)
        terminal.read_to_the_end()
    assert (process.returncode, terminal.text) == (0, "saw b a\nsaw b")


def test_bars_make_way_for_half_a_line_and_a_name_is_never_markup(folder):
    name = "[red]" + "long" * 20 + ".py"
    folder.write(name, CHATTY.replace('print("one\\ntwo")', 'print("half", end=""); wait_for("go"); print(" é")'))
    terminal = Terminal(columns=60)
    bars = r"mapper \(\[red\]long\w*… .* 0% 0/1 task.*\n[\d.]+ s  Mapping"
    process = folder.start(
        "run", name, "-i", "words.txt", "--no-speculation", env={"TERM": "xterm"}, stderr=terminal.slave
    )
    os.close(terminal.slave)
    try:
        for screen, signal in [(bars, "speak"), ("half", "go"), (f"half é\n{bars}", "finish")]:
            terminal.wait_for(screen)
            folder.write(signal, "")
        terminal.read_to_the_end()
        assert process.wait() == 0
    finally:
        process.terminate()
    assert re.fullmatch(r"half é\nSucceeded in [\d.]+ s: 1 round", terminal.text)

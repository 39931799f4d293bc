"""The jobs of with_kubereduce.py through `kr.run`: `python from_python.py JOB INPUT OUTPUT [SCRATCH]`."""

import sys

from with_kubereduce import main

import kubereduce as kr

if __name__ == "__main__":
    name, path, output, scratch = [*sys.argv[1:], None][:4]
    kr.run(main, params={"name": name}, input=path, output=output, output_format="text", scratch=scratch)

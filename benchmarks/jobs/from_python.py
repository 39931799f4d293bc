"""The jobs of with_kubereduce.py through `kr.run`: `python from_python.py JOB INPUT OUTPUT`."""

import sys

from with_kubereduce import main

import kubereduce as kr

if __name__ == "__main__":
    name, path, output = sys.argv[1:]
    kr.run(main, params={"name": name}, input=path, output=output, output_format="text")

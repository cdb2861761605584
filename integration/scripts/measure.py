"""measure.py FILE PROGRAM ARGUMENT...: runs a program, and writes its wall time, CPU time and peak memory to FILE.

A child's peak counts the memory of the process that started it, so the benchmarks start theirs from this small one.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path


def main() -> None:
    began = time.perf_counter()
    ended = subprocess.run(sys.argv[2:], check=False)
    seconds = time.perf_counter() - began
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = usage.ru_utime + usage.ru_stime
    Path(sys.argv[1]).write_text(json.dumps({"seconds": seconds, "cpu": cpu, "peakMB": usage.ru_maxrss / 1024}))
    sys.exit(ended.returncode)


if __name__ == "__main__":
    main()

"""Runs a program, and prints its wall time, CPU time and peak memory as JSON.

A child's peak counts the memory of the process that started it, so the benchmarks start theirs from this small one.
"""

import json
import resource
import subprocess
import sys
import time


def main() -> None:
    began = time.perf_counter()
    ended = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - began
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = usage.ru_utime + usage.ru_stime
    print(json.dumps({"seconds": seconds, "cpu": cpu, "peakMB": usage.ru_maxrss / 1024, "output": ended.stdout}))
    sys.exit(ended.returncode)


if __name__ == "__main__":
    main()

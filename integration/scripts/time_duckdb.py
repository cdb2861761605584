"""Runs one statement in DuckDB, and prints the seconds that it took, without Python's start."""

import sys
import time

import duckdb


def main() -> None:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    began = time.perf_counter()
    connection.execute(sys.argv[1])
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()

"""time_peer.py ENGINE SQL: runs a statement in DuckDB or ClickHouse, and prints its seconds, without Python's start."""

import sys
import time
from collections.abc import Callable


def open_engine(name: str) -> Callable[[str], object]:
    # Only one is imported, since the process's memory counts as the engine's.
    if name == "ClickHouse":
        from chdb.session import Session

        return Session().query  # type: ignore[no-any-return]
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    return connection.execute


def main() -> None:
    run = open_engine(sys.argv[1])
    run("SELECT 1")
    began = time.perf_counter()
    run(sys.argv[2])
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()

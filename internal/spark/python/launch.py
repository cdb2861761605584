"""Runs the program beside this file for ingest run, and talks with ingest in lines of JSON over a socket."""

import json
import os
import runpy
import signal
import socket
import sys
import threading
from collections import Counter
from pathlib import Path

from pyspark.sql.streaming.listener import StreamingQueryProgress
from pyspark.sql.streaming.query import StreamingQuery

HERE = Path(__file__).parent


class Ingest:
    """Stands in for the program's Operator."""

    def __init__(self, trigger: str) -> None:
        self.trigger = "available_now" if "--available-now" in sys.argv else trigger
        self.stopping, self.handed_over = threading.Event(), threading.Event()
        self.queries: list[StreamingQuery] = []
        # The signal comes with the end of the socket, and abandon needs the time.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        self.channel = socket.socket(socket.AF_UNIX)
        self.channel.connect(str(HERE / "control"))
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        try:
            for line in self.channel.makefile():
                (self.handed_over if line == "go\n" else self.stopping).set()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """ingest has gone. A Spark Connect server would run the query on without it."""
        try:
            for query in self.queries:
                query.stop()
        finally:
            os._exit(1)

    def send(self, **message: object) -> None:
        self.channel.sendall(json.dumps(message).encode() + b"\n")

    def ready(self) -> None:
        self.send(kind="ready")
        self.handed_over.wait()

    def running(self, queries: list[StreamingQuery]) -> None:
        self.queries = queries
        self.send(kind="running")

    def batch(self, progress: StreamingQueryProgress) -> None:
        # Spark Connect reports offsets as text, observed rows as values and a schema, and no totals.
        report = json.loads(progress.json)
        counts: Counter[str] = Counter()
        for source in report["sources"]:
            for key in ("startOffset", "endOffset"):
                if isinstance(source.get(key), str):
                    source[key] = json.loads(source[key])
        for row in report.get("observedMetrics", {}).values():
            names = [field["name"] for field in row["schema"]["fields"]] if "schema" in row else list(row)
            counts.update(dict(zip(names, row.get("values", row.values()), strict=True)))
        summed = ("numInputRows", "inputRowsPerSecond", "processedRowsPerSecond")
        totals = {key: sum(source.get(key, 0) for source in report["sources"]) for key in summed}
        self.send(kind="batch", progress=report | totals | {"rows": counts})

    def failed(self, message: str) -> None:
        self.send(kind="failed", message=message)


def main() -> int:
    try:
        # Not an import: Spark Connect must send the program's functions to its server by value.
        program = runpy.run_path(str(HERE / "job.py"))
    except ModuleNotFoundError as error:
        Ingest("").failed(f"{sys.executable} lacks the module {error.name}; {os.environ['INGEST_PYTHON_ADVICE']}")
        return 2
    # Only a Spark Connect session takes settings here; spark-submit has had them already.
    program["SETTINGS"].update(argument.split("=", 1) for argument in sys.argv[1:] if "=" in argument)
    return int(program["main"](Ingest(program["TRIGGER"])))


if __name__ == "__main__":
    sys.exit(main())

"""Runs a job's Python functions for ingest, which writes requests to descriptor 3 and reads replies from 4.

A frame is two lengths, a header in JSON and a body, which is an Arrow IPC stream or empty.
"""

from __future__ import annotations

import contextlib
import datetime
import decimal
import importlib
import importlib.util
import json
import os
import signal
import struct
import sys
import threading
import time
import traceback
import zoneinfo
from collections.abc import Callable
from typing import Any

import pyarrow as pa

LENGTHS = struct.Struct("<IQ")
LONGEST_MESSAGE = 2000
HAS_NUMPY = importlib.util.find_spec("numpy") is not None
HAS_DICTS = int(pa.__version__.split(".")[0]) >= 20
MODULES: dict[str, Any] = {}
Header = dict[str, Any]


class Failure(Exception):
    """A request that failed as a whole. The kind tells ingest what to do about it."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def describe(error: BaseException) -> str:
    """Python's own words for an error, and the place in the user's code that raised it."""
    text = "".join(traceback.format_exception_only(type(error), error)).strip()
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith("<")]
    own = [f for f in frames if not f.filename.startswith((sys.prefix, sys.base_prefix))] or frames
    place = f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""
    return text[:LONGEST_MESSAGE] + place


def failure_of(error: BaseException) -> Failure:
    return Failure("passing" if isinstance(error, (ConnectionError, TimeoutError)) else "raised", describe(error))


def values_of(array: pa.Array) -> list[Any]:
    kind = array.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    if HAS_NUMPY and (pa.types.is_string(kind) or is_number and array.null_count == 0):
        return list(array.to_numpy(zero_copy_only=False).tolist())
    if HAS_DICTS:
        return list(array.to_pylist(maps_as_pydicts="lossy"))
    return list(array.to_pylist())


class Function:
    """One of the job's functions, or its sink."""

    def __init__(self, request: Header, body: bytes) -> None:
        self.call: Callable[..., Any] = getattr(load_module(request["module"]), request["function"])
        if not callable(self.call):
            raise TypeError(f"{request['function']} is a {type(self.call).__name__}, which cannot be called")
        self.returns: Any = pa.ipc.open_stream(body).schema.field(0).type if body else None
        self.zone = request.get("zone", "UTC")
        self.results: list[Any] = []

    def on_values(self, args: pa.RecordBatch) -> tuple[Header, pa.Array]:
        try:
            columns = [values_of(column) for column in args.columns]
        except Exception as error:  # Such as a year that datetime cannot hold.
            raise failure_of(error) from error
        failed: dict[int, str] = {}
        results: list[Any] = []
        self.results = results
        call, append = self.call, results.append
        for row in zip(*columns) if columns else [()] * args.num_rows:
            try:
                append(call(*row))
            except (ConnectionError, TimeoutError) as error:
                raise failure_of(error) from error
            except (Exception, SystemExit) as error:  # noqa: BLE001 - Whatever the function raises fails its row.
                failed[len(results)] = describe(error)
                append(None)
        array = self.convert(results, failed)
        return {"failed": [{"row": row, "message": text} for row, text in sorted(failed.items())]}, array

    def convert(self, values: list[Any], failed: dict[int, str]) -> pa.Array:
        """Makes an array of the function's values. One that is out of range fails its row."""
        if getattr(self.returns, "tz", None):
            values = [self.fit(value) for value in values]
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            return pa.array(values, self.returns)
        fitted = []
        for row, value in enumerate(values):
            try:
                value = self.fit(value)
                pa.array([value], self.returns)
            except (pa.ArrowException, ArithmeticError, TypeError, ValueError) as error:
                if not is_out_of_range(value, self.returns):
                    raise Failure("wrong", f"it returned {value!r:.100}: {describe(error)}") from error
                value, failed[row] = None, f"it returned {value!r:.100}: {describe(error)}"
            fitted.append(value)
        return pa.array(fitted, self.returns)

    def fit(self, value: Any) -> Any:
        if isinstance(value, datetime.datetime) and value.tzinfo is None and getattr(self.returns, "tz", None):
            return value.replace(tzinfo=zone_named(self.zone))
        if isinstance(value, decimal.Decimal) and pa.types.is_decimal(self.returns) and value.is_finite():
            unit = decimal.Decimal(1).scaleb(-self.returns.scale)
            return value.quantize(unit, decimal.ROUND_HALF_UP, decimal.Context(prec=100))
        return value

    def on_arrays(self, args: pa.RecordBatch) -> tuple[Header, pa.Array]:
        try:
            result = self.call(*args.columns)
        except (Exception, SystemExit) as error:
            raise failure_of(error) from error
        try:
            array = result if isinstance(result, (pa.Array, pa.ChunkedArray)) else pa.array(result)
            array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise Failure("wrong", f"it returned a {type(result).__name__}: {describe(error)}") from error
        if len(array) != args.num_rows:
            raise Failure("wrong", f"it returned {len(array)} values for {args.num_rows} rows")
        try:
            return {}, array.cast(self.returns)
        except pa.ArrowException as error:
            is_narrowing = family_of(array.type) == family_of(self.returns) != "other"
            message = f"it returned {array.type}: {describe(error)}"
            raise Failure("raised" if is_narrowing else "wrong", message) from error


def zone_named(name: str) -> datetime.tzinfo:
    with contextlib.suppress(ValueError):
        offset = datetime.datetime.strptime("Z" if name == "UTC" else name, "%z").utcoffset()
        return datetime.timezone(offset or datetime.timedelta())
    return zoneinfo.ZoneInfo(name)


def family_of(kind: pa.DataType) -> str:
    return "integer" if pa.types.is_integer(kind) else "decimal" if pa.types.is_decimal(kind) else "other"


def is_out_of_range(value: Any, kind: pa.DataType) -> bool:
    """Whether a value that does not convert is of the right type all the same."""
    if isinstance(value, str):
        return bool(pa.types.is_string(kind))
    if isinstance(value, decimal.Decimal):
        return bool(pa.types.is_decimal(kind))
    return type(value) is int and (family_of(kind) != "other" or bool(pa.types.is_floating(kind)))


def load_module(name: str) -> Any:
    """Imports a file by its path, once and beside its neighbours, or else a module by its name."""
    if not name.endswith(".py"):
        return importlib.import_module(name)
    if name not in MODULES:
        folder, stem = os.path.dirname(name), os.path.basename(name)[: -len(".py")]
        sys.path.insert(0, folder)
        spec = importlib.util.spec_from_file_location(stem, name)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(stem, module)
        spec.loader.exec_module(module)
        MODULES[name] = module
    return MODULES[name]


class Worker:
    def __init__(self) -> None:
        for descriptor in (3, 4):
            os.set_inheritable(descriptor, False)
        self.requests, self.replies = os.fdopen(3, "rb"), os.fdopen(4, "wb")
        self.replying = threading.Lock()
        self.functions: dict[int, Function] = {}
        self.running: Function | None = None

    def reply(self, header: Header, body: bytes | pa.Buffer = b"") -> None:
        text = json.dumps(header).encode()
        with self.replying:
            self.replies.write(LENGTHS.pack(len(text), len(body)) + text)
            self.replies.write(body)
            self.replies.flush()

    def watch(self) -> None:
        """Says when a call has got further, so that a slow one is not taken to hang, and ends with ingest."""
        parent, done = os.getppid(), 0
        while os.getppid() == parent:
            time.sleep(0.2)
            running, before = self.running, done
            done = len(running.results) if running else 0
            if done and done != before:
                self.reply({"progress": True})
        os._exit(1)

    def answer(self, request: Header, body: bytes) -> tuple[Header, pa.Array | None]:
        if request["op"] == "load":
            try:
                self.functions[request["id"]] = Function(request, body)
            except (Exception, SystemExit) as error:
                raise failure_of(error) from error
            return {}, None
        self.running = function = self.functions[request["id"]]
        rows = pa.ipc.open_stream(body)
        if request["op"] == "values":
            return function.on_values(rows.read_next_batch())
        if request["op"] == "arrays":
            return function.on_arrays(rows.read_next_batch())
        try:
            function.call(rows.read_all(), request["batch"])
        except (Exception, SystemExit) as error:
            raise failure_of(error) from error
        return {}, None

    def serve(self) -> None:
        self.reply({})
        while lengths := self.requests.read(LENGTHS.size):
            header_length, body_length = LENGTHS.unpack(lengths)
            request = json.loads(self.requests.read(header_length))
            try:
                header, array = self.answer(request, self.requests.read(body_length))
            except Failure as failure:
                header, array = {"failure": failure.kind, "message": str(failure)}, None
            self.running = None
            self.reply(header, b"" if array is None else encode(array))


def encode(array: pa.Array) -> pa.Buffer:
    batch, stream = pa.RecordBatch.from_arrays([array], ["value"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, batch.schema) as writer:
        writer.write_batch(batch)
    return stream.getvalue()


def main() -> None:
    # A signal to the whole group asks ingest to finish its batch, for which it needs this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    worker = Worker()
    threading.Thread(target=worker.watch, daemon=True).start()
    worker.serve()


main()

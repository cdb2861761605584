"""Serves delta-rs, DuckDB and Spark to the integration tests, which start each engine only once that way.

Each line of standard input is a JSON request, and each line of standard output the answer to one:
{"rows": [...]} or {"error": "..."}. A row is JSON text that is the same whichever engine read it.
"""

import datetime
import decimal
import faulthandler
import functools
import importlib.resources
import json
import math
import os
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet
from pyspark.sql import SparkSession

JARS = Path(__file__).resolve().parents[2] / ".tools" / "spark"
SCRATCH = Path(sys.argv[1])
PATIENCE_SECONDS = 180


@dataclass
class Request:
    action: str
    table: str = ""
    sql: str = ""
    endpoint: str = ""


def render(value: object, kind: pa.DataType) -> str:
    """Returns JSON in which numbers do not depend on their type, nor maps on their order. Times are in UTC."""
    match value:
        case list() if pa.types.is_map(kind):
            pairs = sorted(f"[{render(key, kind.key_type)},{render(item, kind.item_type)}]" for key, item in value)
            return f"[{','.join(pairs)}]"
        case list():
            return f"[{','.join(render(element, kind.value_type) for element in value)}]"
        case dict():
            members = (f"{quote(field.name)}:{render(value[field.name], field.type)}" for field in kind)
            return f"{{{','.join(members)}}}"
        case float() if not math.isfinite(value):
            return quote(json.dumps(value))
        case float():
            return repr(value).removesuffix(".0")
        case decimal.Decimal():
            digits = f"{value:f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case datetime.datetime():
            in_utc = value.astimezone(datetime.UTC) if value.tzinfo else value
            return quote(in_utc.replace(tzinfo=None).isoformat(" "))
        case datetime.date():
            return quote(value.isoformat())
        case bytes():
            return quote(value.hex())
        case _:
            return json.dumps(value, ensure_ascii=False)


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@functools.cache
def connect_duckdb(endpoint: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    for name in ("httpfs", "delta"):
        folder = importlib.resources.files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(folder / f"{name}.duckdb_extension"))
    connection.execute(
        "CREATE SECRET (TYPE s3, KEY_ID $1, SECRET $2, REGION 'us-east-1', ENDPOINT $3, URL_STYLE 'path', USE_SSL false)",
        [os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"], endpoint.removeprefix("http://")],
    )
    return connection


@functools.cache
def spark() -> SparkSession:
    settings = {
        "spark.driver.extraClassPath": f"{JARS}/*",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(SCRATCH),
        "spark.sql.warehouse.dir": str(SCRATCH / "warehouse"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    return SparkSession.builder.master("local[1]").config(map=dict(settings)).getOrCreate()


def storage_options(request: Request) -> dict[str, str]:
    return {"AWS_ENDPOINT_URL": request.endpoint, "AWS_ALLOW_HTTP": "true"} if request.table.startswith("s3://") else {}


def open_table(request: Request) -> deltalake.DeltaTable:
    return deltalake.DeltaTable(request.table, storage_options=storage_options(request))


def select(source: str, request: Request) -> str:
    return f"SELECT * FROM {source} WHERE {request.sql or 'true'}"


def query_duckdb(request: Request) -> pa.Table:
    return connect_duckdb(request.endpoint).execute(request.sql).to_arrow_table()


def read_duckdb(request: Request) -> pa.Table:
    source = f"delta_scan({sql_text(request.table)})"
    return connect_duckdb(request.endpoint).execute(select(source, request)).to_arrow_table()


def read_delta_rs(request: Request) -> pa.Table:
    return pa.table(deltalake.QueryBuilder().register("t", open_table(request)).execute(select("t", request)).read_all())


def read_pyarrow(request: Request) -> pa.Table:
    """DuckDB only hands the filter to PyArrow, which skips files by the statistics that delta-rs gave it."""
    connection = connect_duckdb(request.endpoint).register("t", open_table(request).to_pyarrow_dataset())
    return connection.execute(select("t", request)).to_arrow_table()


def local_copy(request: Request) -> str:
    """Keeps its path while the table has the same files, so that Spark replays the log only once."""
    bucket = pyarrow.fs.S3FileSystem(endpoint_override=request.endpoint, region="us-east-1")
    prefix = request.table.removeprefix("s3://")
    names = frozenset(file.path for file in bucket.get_file_info(pyarrow.fs.FileSelector(prefix, recursive=True)))
    path = SCRATCH / f"copy{hash(names)}"
    if not path.exists():
        path.mkdir()
        pyarrow.fs.copy_files(prefix, str(path), source_filesystem=bucket)
    return str(path)


def read_spark(request: Request) -> pa.Table:
    """Reads a copy of a table on S3, since Spark comes without an S3 client."""
    path = local_copy(request) if request.table.startswith("s3://") else request.table
    return spark().read.format("delta").load(path).where(request.sql or "true").toArrow()


def query_spark(request: Request) -> pa.Table:
    frame = spark().sql(request.sql)
    return frame.toArrow() if frame.columns else pa.table({})


def create_in_spark(request: Request) -> None:
    """Takes "columns;clauses". Only Delta's own builder declares generated columns, and its Python half is not installed."""
    columns, clauses = request.sql.split(";")
    if " GENERATED " not in columns:
        spark().sql(f"CREATE TABLE delta.`{request.table}` ({columns}) USING delta {clauses}")
        return
    tables = spark()._jvm.io.delta.tables.DeltaTable  # type: ignore[union-attr]
    builder = tables.create(spark()._jsparkSession).location(request.table)
    for column in columns.split(", "):
        declaration, _, expression = column.partition(" GENERATED ALWAYS AS ")
        name, kind = declaration.split()
        field = tables.columnBuilder(spark()._jsparkSession, name).dataType(kind)
        builder.addColumn((field.generatedAlwaysAs(expression) if expression else field).build())
    for name, value in re.findall(r"([\w.]+) = '?([^,')]+)", clauses):
        builder.property(name, value)
    for clause, name in re.findall(r"(PARTITIONED|CLUSTER) BY \((\w+)\)", clauses):
        names = spark()._jvm.PythonUtils.toSeq([name])  # type: ignore[union-attr]
        builder = builder.clusterBy(names) if clause == "CLUSTER" else builder.partitionedBy(names)
    builder.execute()


def files_to_read(request: Request) -> pa.Table:
    column, _, value = request.sql.partition("=")
    fragments = open_table(request).to_pyarrow_dataset().get_fragments(pyarrow.dataset.field(column) == value)
    return pa.table({"path": [fragment.path for fragment in fragments]})


def parquet_columns(request: Request) -> pa.Table:
    fields = pyarrow.parquet.ParquetFile(request.table).schema_arrow
    return pa.table({"name": fields.names, "type": [describe(kind) for kind in fields.types]})


def describe(kind: pa.DataType) -> str:
    """Leaves out what writers are free to choose, such as the name of a list's element."""
    if pa.types.is_map(kind):
        return f"map<{describe(kind.key_type)}, {describe(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"list<{describe(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"struct<{', '.join(f'{field.name}: {describe(field.type)}' for field in kind)}>"
    return str(kind)


def append(request: Request) -> None:
    rows = query_duckdb(request)
    deltalake.write_deltalake(request.table, rows, mode="append", storage_options=storage_options(request))


def merge(request: Request) -> None:
    rows = query_duckdb(request)
    key = rows.column_names[0]
    merger = open_table(request).merge(rows, f"old.{key} = new.{key}", source_alias="new", target_alias="old")
    merger.when_matched_update_all().when_not_matched_insert_all().execute()


READS: dict[str, Callable[[Request], pa.Table]] = {
    "delta-rs": read_delta_rs,
    "PyArrow": read_pyarrow,
    "DuckDB": read_duckdb,
    "Spark": read_spark,
    "Parquet": lambda request: pyarrow.parquet.ParquetFile(request.table).read(),
    "Parquet columns": parquet_columns,
    "query DuckDB": query_duckdb,
    "files to read": files_to_read,
    "query Spark": query_spark,
    "feed": lambda request: pa.table(open_table(request).load_cdf().read_all()).drop_columns("_commit_timestamp"),
}

CHANGES: dict[str, Callable[[Request], object]] = {
    "run Spark": lambda request: spark().sql(request.sql).collect(),
    "create in Spark": create_in_spark,
    "append": append,
    "merge": merge,
    "delete": lambda request: open_table(request).delete(request.sql),
    "compact": lambda request: open_table(request).optimize.compact(),
    "checkpoint": lambda request: open_table(request).create_checkpoint(),
}


def answer(request: Request) -> list[str]:
    if request.action in CHANGES:
        CHANGES[request.action](request)
        return []
    table = READS[request.action](request)
    row_type = pa.struct(table.schema)
    return sorted(render(row, row_type) for row in table.to_pylist())


def main() -> None:
    # The engines print too, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        # An engine that hangs ends this process, which fails the test that asked.
        faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
        try:
            print(json.dumps({"rows": answer(Request(**json.loads(line)))}), file=answers, flush=True)
        except Exception:  # noqa: BLE001 - The test that asked reports it.
            print(json.dumps({"error": traceback.format_exc()[-4000:]}), file=answers, flush=True)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()

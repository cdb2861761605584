"""The functions of the Python benchmark. As a program, it times them without ingest, and prints the seconds.

Usage: own_functions.py arrays|spark PARQUET_FOLDER OUTPUT
"""

import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def score(amount: pa.Array) -> pa.Array:
    """A small model: one hidden layer of eight units."""
    weights = np.linspace(-1, 1, 8)
    hidden = np.tanh(np.outer(amount.to_numpy() / 100, weights))
    return pa.array(1 / (1 + np.exp(-(hidden * weights).sum(axis=1))))


def device(agent: str) -> str:
    return "phone" if "mobile" in agent.lower() else agent.split("/")[0]


def time_arrays(folder: str) -> float:
    batches = pq.read_table(folder, columns=["amount"]).to_batches(8192)
    started = time.perf_counter()
    for batch in batches:
        score(batch.column(0))
    return time.perf_counter() - started


def time_spark(folder: str, output: str) -> float:
    """The second of two runs, so that the JVM and its workers are warm."""
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.config("spark.sql.codegen.wholeStage", "true").getOrCreate()
    spark.udf.register("device", device, "string")
    for _ in range(2):
        started = time.perf_counter()
        spark.read.parquet(folder).selectExpr("device(agent) AS value").write.mode("overwrite").parquet(output)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(time_arrays(sys.argv[2]) if sys.argv[1] == "arrays" else time_spark(sys.argv[2], sys.argv[3]))

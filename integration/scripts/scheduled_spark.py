"""Runs a windowed query once over a folder of JSON into Delta, as a scheduled Spark job would.

Its arguments are the folder, its schema, the query over the view source, and the table.
"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

JARS = Path(__file__).resolve().parents[2] / ".tools" / "spark"


def main() -> None:
    folder, schema, query, table = sys.argv[1:]
    settings = {
        "spark.driver.extraClassPath": f"{JARS}/*",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        # The defaults of 200 and 50 partitions would flatter the comparison.
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "2",
    }
    spark = SparkSession.builder.master("local[*]").config(map=dict(settings)).getOrCreate()
    spark.readStream.schema(schema).json(folder).withWatermark("ts", "10 seconds").createOrReplaceTempView("source")
    writer = spark.sql(query).writeStream.format("delta").option("checkpointLocation", f"{table}/_checkpoint")
    writer.trigger(availableNow=True).start(table).awaitTermination()
    spark.stop()


if __name__ == "__main__":
    main()

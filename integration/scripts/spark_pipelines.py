"""spark_pipelines.py QUESTIONS: answers queries over folders of JSON, all in one Spark session.

QUESTIONS is a file with a JSON list. Each line of standard output answers one: {"lines": [...]} holds the query's
only column, and {"refusal": "..."} says why Structured Streaming does not run it.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import TypedDict

from pyspark.errors import AnalysisException, StreamingQueryException
from pyspark.sql import DataFrame, SparkSession

# These move a condition on a session's bounds to before the sessions merge, where it drops records of sessions that
# meet it. A stream keeps them, since what they move also decides which records its watermark sees.
PUSHING_RULES = ",".join(
    "org.apache.spark.sql.catalyst.optimizer." + rule
    for rule in ("PushDownPredicates", "PushPredicateThroughNonJoin", "PushDownLeftSemiAntiJoin")
)


class Source(TypedDict):
    name: str
    schema: str
    path: str
    delay: str


class View(TypedDict):
    Name: str
    SQL: str


class Question(TypedDict):
    sources: list[Source]
    views: list[View] | None
    sql: str
    streaming: bool


def read(spark: SparkSession, source: Source, streaming: bool) -> DataFrame:
    if not streaming:
        return spark.read.schema(source["schema"]).json(source["path"])
    reader = spark.readStream.schema(source["schema"]).option("maxFilesPerTrigger", 1)
    return reader.json(source["path"]).withWatermark("ts", source["delay"])


def plan(spark: SparkSession, question: Question) -> DataFrame:
    for source in question["sources"]:
        read(spark, source, question["streaming"]).createOrReplaceTempView(source["name"])
    for view in question["views"] or []:
        spark.sql(view["SQL"]).createOrReplaceTempView(view["Name"])
    return spark.sql(question["sql"])


def stream(spark: SparkSession, frame: DataFrame) -> list[str]:
    with tempfile.TemporaryDirectory() as checkpoint:
        writer = frame.writeStream.format("memory").queryName("answer").option("checkpointLocation", checkpoint)
        writer.trigger(availableNow=True).start().awaitTermination()
    return [row[0] for row in spark.table("answer").collect()]


def answer(spark: SparkSession, question: Question) -> dict[str, list[str] | str]:
    spark.conf.set("spark.sql.optimizer.excludedRules", "" if question["streaming"] else PUSHING_RULES)
    if not question["streaming"]:
        return {"lines": [row[0] for row in plan(spark, question).collect()]}
    try:
        return {"lines": stream(spark, plan(spark, question))}
    except (AnalysisException, StreamingQueryException) as error:
        return {"refusal": str(error)[:300]}


def main() -> None:
    spark = (
        SparkSession.builder.config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.adaptive.enabled", "false")
        .config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
        # Without Hadoop's native library, the default starts a process for each file that it renames.
        .config(
            "spark.sql.streaming.checkpointFileManagerClass",
            "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager",
        )
        .getOrCreate()
    )
    for question in json.loads(Path(sys.argv[1]).read_text()):
        print(json.dumps(answer(spark, question)), flush=True)


if __name__ == "__main__":
    main()

@dataclass(frozen=True)
class DeltaSink:
    table: str
    partition_by: list[str]
    options: dict[str, str]

    def read_mark(self, spark: SparkSession) -> tuple[int, int]:
        """The generation and batch of the job's mark, which are txn actions in the table's log."""
        log = self.table + "/_delta_log"
        wanted = re.compile(r"\d{20}(\.checkpoint.*)?\.(json|parquet)")
        names = [name for name in files_in(spark, log) if wanted.fullmatch(name)]
        # The last checkpoint but one is surely whole.
        oldest = ["", *sorted({name[:20] for name in names if ".checkpoint." in name})[-2:-1]][-1]
        versions: dict[str, int] = {}
        for kind in ("json", "parquet"):
            paths = [f"{unglobbed(log)}/{name}" for name in names if name >= oldest and name.endswith(kind)]
            if paths:
                actions = spark.read.schema("txn STRUCT<appId: STRING, version: BIGINT>").format(kind).load(paths)
                for app, version in actions.where("txn IS NOT NULL").select("txn.*").collect():
                    versions[app] = max(version, versions.get(app, 0))
        return versions.get("ingest.generation:" + NAME, 0), versions.get("ingest:" + NAME, 0)

    def commit(self, spark: SparkSession, mark: int, change: Callable[[], object]) -> bool:
        """Make a change together with the mark. Delta skips it if the table's mark is there or further already."""
        last_commit = "spark.databricks.delta.lastCommitVersionInSession"
        spark.conf.unset(last_commit)
        spark.conf.set("spark.databricks.delta.write.txnAppId", "ingest:" + NAME)
        spark.conf.set("spark.databricks.delta.write.txnVersion", str(mark))
        change()
        return bool(spark.conf.get(last_commit, None))

    def save(self, rows: DataFrame, mode: str) -> None:
        rows.write.format("delta").mode(mode).partitionBy(*self.partition_by).options(**self.options).save(self.table)

    def claim(self, spark: SparkSession, output: Output) -> None:
        nothing = spark.range(0).select(*(F.lit(None).cast(kind).alias(name) for name, kind in output.columns.items()))
        self.commit(spark, Handover().first_mark - 1, lambda: self.save(nothing, "append"))

    def merge(self, batch: DataFrame, output: Output) -> None:
        last_of_each_key(batch, output.key).createOrReplaceTempView("_ingest_batch")
        columns = list(map(quoted, output.columns))
        deleted = "_new." + DELETED if output.mirror else "false"
        batch.sparkSession.sql(f"""
            MERGE {"WITH SCHEMA EVOLUTION" if "mergeSchema" in self.options else ""}
            INTO delta.{quoted(self.table)} AS _old USING _ingest_batch AS _new
            ON {" AND ".join(f"_old.{key} <=> _new.{key}" for key in map(quoted, output.key))}
            {f"WHEN MATCHED AND {deleted} THEN DELETE" if output.mirror else ""}
            WHEN MATCHED THEN UPDATE SET {", ".join(f"{column} = _new.{column}" for column in columns)}
            WHEN NOT MATCHED AND NOT {deleted}
            THEN INSERT ({", ".join(columns)}) VALUES ({", ".join("_new." + column for column in columns)})
        """).collect()

    def publish(self, batch: DataFrame, output: Output, generation: int, mark: int) -> bool:
        if output.key:
            return self.commit(batch.sparkSession, mark, lambda: self.merge(batch, output))
        mode = "overwrite" if output.mode == "complete" else "append"
        return self.commit(batch.sparkSession, mark, lambda: self.save(batch, mode))

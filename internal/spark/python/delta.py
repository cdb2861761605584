def read_mark(spark: SparkSession) -> tuple[int, int]:
    """The generation and batch of the job's mark, which are txn actions in the table's log."""
    log = TABLE + "/_delta_log"
    names = [name for name in files_in(spark, log) if re.fullmatch(r"\d{20}(\.checkpoint.*)?\.(json|parquet)", name)]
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


def commit(spark: SparkSession, mark: int, change: Callable[[], object]) -> bool:
    """Make a change together with the mark. Delta skips it if the table's mark is there or further already."""
    last_commit = "spark.databricks.delta.lastCommitVersionInSession"
    spark.conf.unset(last_commit)
    spark.conf.set("spark.databricks.delta.write.txnAppId", "ingest:" + NAME)
    spark.conf.set("spark.databricks.delta.write.txnVersion", str(mark))
    change()
    return bool(spark.conf.get(last_commit, None))


def save(rows: DataFrame, mode: str) -> None:
    rows.write.format("delta").mode(mode).partitionBy(*PARTITION_BY).options(**WRITE_OPTIONS).save(TABLE)


def claim(spark: SparkSession) -> None:
    """Give a new job its first mark, and create the table."""
    nothing = spark.range(0).select(*(F.lit(None).cast(kind).alias(name) for name, kind in COLUMNS.items()))
    commit(spark, Tenure().first_mark - 1, lambda: save(nothing, "append"))

# Errors that no retry mends: bad values (SQLSTATE 22), lost input, state that no longer fits, and missing jars.
NEEDS_A_PERSON = r"SQLSTATE: 22|failOnDataLoss|SCHEMA_NOT_COMPATIBLE|DELTA_SOURCE_|ClassNotFoundException"


def start(result: DataFrame, tenure: Tenure, found_mark: int, trigger: str) -> StreamingQuery:
    def write(batch: DataFrame, batch_id: int) -> None:
        mark = tenure.first_mark + batch_id
        if OUTPUT_MODE == "complete":
            # Spark 4.1 fails to cache the result of ORDER BY with LIMIT. This forgets the order, and moves no row.
            batch = batch.coalesce(1_000_000)
        # Spark saves a batch's state only if all of it is computed, even when the sink has it already.
        batch.persist().count()
        try:
            if mark != found_mark and not publish(batch, tenure, mark):
                raise RuntimeError(TAKEN_OVER)
        finally:
            batch.unpersist()

    writer = result.observe("output", F.count(F.lit(1)).alias("written")).writeStream.foreachBatch(write)
    writer = writer.option("checkpointLocation", f"{CHECKPOINT}/spark/{tenure.generation}")
    if trigger == "available_now":
        writer = writer.trigger(availableNow=True)
    elif trigger == "once":
        writer = writer.trigger(once=True)
    else:
        writer = writer.trigger(processingTime=trigger)
    return writer.outputMode(OUTPUT_MODE).start()


class Operator:
    """Whoever runs the job. Here that is a terminal: progress goes to standard output, and a signal stops the job."""

    def __init__(self) -> None:
        self.trigger = TRIGGER
        self.stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stopping.set())

    def ready(self) -> None:
        """Spark can run the job, and has written nothing yet."""

    def running(self) -> None:
        """The query is alive."""

    def batch(self, progress: StreamingQueryProgress) -> None:
        print(progress.json, flush=True)

    def failed(self, message: str) -> None:
        print(message, file=sys.stderr)


def follow(query: StreamingQuery, operator: Operator) -> None:
    """Report each batch until the query ends, or until the batch under way has ended after a request to stop."""
    reported = -1
    try:
        while True:
            stopping, before = operator.stopping.is_set(), reported
            ended = query.awaitTermination(1)
            for progress in query.recentProgress:
                if progress.batchId > reported and "addBatch" in progress.durationMs:
                    reported = progress.batchId
                    operator.batch(progress)
            if ended or stopping and (reported > before or not query.status["isTriggerActive"]):
                return
            operator.running()
    finally:
        query.stop()


def run_query(spark: SparkSession, tenure: Tenure, mark: int, trigger: str, operator: Operator) -> None:
    try:
        follow(start(build(spark, tenure), tenure, mark, trigger), operator)
    except StreamingQueryException as error:
        # Spark 4.1 fails in measuring Kafka's lag when it has just finished a batch that an earlier run began.
        if '"scala.Option.get()" is null' not in str(error):
            raise
        tenure, mark = find_tenure(spark)
        follow(start(build(spark, tenure), tenure, mark, trigger), operator)


def run(operator: Operator) -> int:
    builder = SparkSession.builder.appName(NAME)
    if "SPARK_REMOTE" not in os.environ:
        builder = builder.config(map=dict(STARTUP))
    spark = builder.getOrCreate()
    for key, value in SETTINGS.items():
        spark.conf.set(key, value)
    check_connectors(spark)
    build(spark, Tenure())
    operator.ready()

    tenure, mark = find_tenure(spark)
    bounded = operator.trigger in ("available_now", "once")
    # The rebuild has no limit on its batch, so it gets a query of its own.
    if tenure.rebuild and not bounded:
        run_query(spark, tenure, mark, "available_now", operator)
        tenure, mark = find_tenure(spark)
    if not operator.stopping.is_set():
        run_query(spark, tenure, mark, operator.trigger, operator)
    if operator.stopping.is_set() and bounded:
        operator.failed("the run was interrupted before it had read all of its input; run it again to go on")
        return 1
    return 0


def check_connectors(spark: SparkSession) -> None:
    for name, package in CONNECTORS.items():
        try:
            spark.read.format(name).load().printSchema()
        except Exception as error:  # noqa: BLE001 - Without options every connector fails, each in its own way.
            if re.search("DATA_SOURCE_NOT_FOUND|Failed to find (the )?data source", str(error)):
                package = package.replace("VERSION", spark.version)
                raise Refusal(f"this Spark has no {name} connector; add {package} to spark.jars.packages") from None
    if "delta" in CONNECTORS and "Delta" not in (spark.conf.get("spark.sql.extensions", "") or ""):
        raise Refusal(f"start this Spark with the settings {STARTUP}")
    files_in(spark, CHECKPOINT + "/spark/0/metadata")


def main(operator: Operator) -> int:
    """Run the job, and return ingest's exit code: 1 to try again, 2 for a person, 3 if another run took over."""
    try:
        return run(operator)
    except Exception as error:  # noqa: BLE001 - Errors of the JVM and of drivers have no common class.
        message = re.split(r"\n(JVM stacktrace:|=== Streaming Query ===)", str(error))[0].strip()
        if TAKEN_OVER in message or "DELTA_CONCURRENT_TRANSACTION" in message:
            operator.failed(TAKEN_OVER)
            return 3
        operator.failed(message)
        return 2 if isinstance(error, Refusal | AnalysisException) or re.search(NEEDS_A_PERSON, message) else 1


if __name__ == "__main__":
    sys.exit(main(Operator()))

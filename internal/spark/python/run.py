# Errors that no retry mends: bad values (SQLSTATE 22), lost input, state that no longer fits, and missing jars.
NEEDS_A_PERSON = (
    r"SQLSTATE: 22|cannot be applied|MALFORMED_(AVRO|PROTOBUF)|failOnDataLoss|SCHEMA_NOT_COMPATIBLE|DELTA_SOURCE_"
    r"|ClassNotFoundException"
)


def find_handover(spark: SparkSession, output: Output) -> tuple[Handover, int]:
    """Check that Spark is the sink's writer and that its checkpoint fits, and return the sink's mark too."""
    found = output.sink.read_mark(spark)
    if found == (0, 0):
        output.sink.claim(spark, output)
        found = output.sink.read_mark(spark)
    if found is None:
        return Handover(), 0
    generation, mark = found
    folder, handover = f"{CHECKPOINT}/spark/{generation}", Handover()
    if generation > 0:
        if "handover.json" not in files_in(spark, folder):
            raise Refusal(f"ingest's own engine wrote the sink last; hand the job over with: {HAND_OVER}")
        stored = json.loads(spark.read.text(unglobbed(folder + "/handover.json")).collect()[0][0])
        if stored.pop("format") != 1:
            raise Refusal("a newer ingest handed the job over; export it again")
        stored["rebuild"] &= mark < stored["first_mark"]
        handover = Handover(**stored)
    folder += output.folder
    written = mark + 1 - handover.first_mark
    planned = max((int(name) + 1 for name in files_in(spark, folder + "/offsets") if name.isdigit()), default=0)
    if planned - written not in (0, 1):
        raise Refusal(
            f"the sink holds {written} of Spark's batches, but its checkpoint {folder} has planned {planned}."
            " Going on would skip or double rows. Put back the newest checkpoint and its sink, or run ingest reset"
        )
    return handover, mark


def start(spark: SparkSession, output: Output, trigger: str) -> StreamingQuery:
    handover, found_mark = find_handover(spark, output)

    def write(batch: DataFrame, batch_id: int) -> None:
        mark = handover.first_mark + batch_id
        if output.mode == "complete":
            # Spark 4.1 fails to cache the result of ORDER BY with LIMIT. This forgets the order, and moves no row.
            batch = batch.coalesce(1_000_000)
        # Spark saves a batch's state only if all of it is computed, even when the sink has it already.
        batch.persist().count()
        try:
            rows = output.mirror(batch) if output.mirror else batch
            if mark != found_mark and not output.sink.publish(rows, output, handover.generation, mark):
                raise RuntimeError(TAKEN_OVER)
        finally:
            batch.unpersist()

    result = output.build(spark, handover).observe("output", F.count(F.lit(1)).alias("written"))
    writer = result.writeStream.foreachBatch(write).queryName(output.name)
    writer = writer.option("checkpointLocation", f"{CHECKPOINT}/spark/{handover.generation}{output.folder}")
    if trigger == "available_now":
        writer = writer.trigger(availableNow=True)
    elif trigger == "once":
        writer = writer.trigger(once=True)
    else:
        writer = writer.trigger(processingTime=trigger)
    return writer.outputMode(output.mode).start()


class Operator:
    """Whoever runs the job. Here that is a terminal: progress goes to standard output, and a signal stops the job."""

    def __init__(self) -> None:
        self.trigger = TRIGGER
        self.stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stopping.set())

    def ready(self) -> None:
        """Spark can run the job, and has written nothing yet."""

    def running(self, queries: list[StreamingQuery]) -> None:
        """These queries are alive."""

    def batch(self, progress: StreamingQueryProgress) -> None:
        print(progress.json, flush=True)

    def failed(self, message: str) -> None:
        print(message, file=sys.stderr)


class Follower:
    """Starts an output's query, and reports its batches."""

    def __init__(self, spark: SparkSession, output: Output, trigger: str, operator: Operator) -> None:
        self.begin: Callable[[], StreamingQuery] = lambda: start(spark, output, trigger)
        self.query, self.operator = self.begin(), operator
        self.reported, self.has_restarted = -1, False

    def has_ended(self) -> bool:
        """After a request to stop, the query ends with the batch under way."""
        stopping, before = self.operator.stopping.is_set(), self.reported
        is_active = self.query.isActive
        for progress in self.query.recentProgress:
            if progress.batchId > self.reported and "addBatch" in progress.durationMs:
                self.reported = progress.batchId
                self.operator.batch(progress)
        if is_active and stopping and (self.reported > before or not self.query.status["isTriggerActive"]):
            self.query.stop()
            return True
        return not is_active and not self.restarts()

    def restarts(self) -> bool:
        try:
            self.query.awaitTermination()
        except StreamingQueryException as error:
            # Spark 4.1 fails in measuring Kafka's lag when it has just finished a batch that an earlier run began.
            if self.has_restarted or '"scala.Option.get()" is null' not in str(error):
                raise
            self.query, self.has_restarted = self.begin(), True
            return True
        return False


def run_queries(sessions: list[tuple[SparkSession, Output]], trigger: str, operator: Operator) -> None:
    """Run the outputs side by side, until all have ended or one fails."""
    followers: list[Follower] = []
    try:
        for spark, output in sessions:
            followers.append(Follower(spark, output, trigger, operator))
            operator.running([follower.query for follower in followers])
        while followers := [follower for follower in followers if not follower.has_ended()]:
            operator.running([follower.query for follower in followers])
            time.sleep(0.5)
    finally:
        for follower in followers:
            follower.query.stop()


def open_session(output: Output) -> SparkSession:
    """Views and the settings of a commit belong to a session, so outputs share none."""
    builder = SparkSession.builder.appName(NAME)
    if "SPARK_REMOTE" not in os.environ:
        spark = builder.config(map=dict(STARTUP)).getOrCreate()
        spark = spark if output is OUTPUTS[0] else spark.newSession()
    else:
        spark = builder.getOrCreate() if output is OUTPUTS[0] else builder.remote(os.environ["SPARK_REMOTE"]).create()
    for key, value in (output.settings | SETTINGS).items():
        spark.conf.set(key, value)
    return spark


def run(operator: Operator) -> int:
    sessions = [(open_session(output), output) for output in OUTPUTS]
    check_connectors(sessions[0][0])
    for spark, output in sessions:
        result = output.build(spark, Handover())
        if output.needs_trial:
            result.writeStream.format("noop").outputMode(output.mode).start().stop()
    operator.ready()

    bounded = operator.trigger in ("available_now", "once")
    # The rebuild has no limit on its batch, so it gets a query of its own.
    if not bounded:
        rebuilding = [(spark, output) for spark, output in sessions if find_handover(spark, output)[0].rebuild]
        run_queries(rebuilding, "available_now", operator)
    if not operator.stopping.is_set():
        run_queries(sessions, operator.trigger, operator)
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

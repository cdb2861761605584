TAKEN_OVER = "another run of this job took over"
DELETED = "_ingest_deleted"
HAND_OVER = "ingest export spark --hand-over JOB"


class Refusal(Exception):
    """Something that needs a person. The exit code is 2."""


@dataclass(frozen=True)
class Handover:
    """Where Spark took the job over. The sink's mark counts batches from first_mark."""

    generation: int = 0
    first_mark: int = 2
    # Kafka's offsets as JSON, or None for the job's own start.
    offsets: str | None = None
    # Whether open groups have yet to be rebuilt from there, and the first event time, in microseconds, that is in one.
    rebuild: bool = False
    open_from: int | None = None


class Sink(Protocol):
    """Takes batches, each together with the job's mark."""

    def read_mark(self, spark: SparkSession) -> tuple[int, int] | None:
        """The mark's generation and batch, or None for a sink that keeps none."""

    def claim(self, spark: SparkSession, output: "Output") -> None:
        """Give a new job its first mark."""

    def publish(self, batch: DataFrame, output: "Output", generation: int, mark: int) -> bool:
        """Write the rows and move the mark in one transaction, if the mark is that of the batch before."""


@dataclass(frozen=True)
class Output:
    """One streaming query, with a session and a checkpoint of its own."""

    name: str
    # The checkpoint's folder under that of the generation.
    folder: str
    mode: str
    columns: dict[str, str]
    key: list[str]
    settings: dict[str, str]
    sink: Sink
    build: Callable[[SparkSession, Handover], DataFrame]
    # For a mirror, this turns a batch of changes into the sink's rows, with the column DELETED.
    mirror: Callable[[DataFrame], DataFrame] | None = None
    # Whether only Spark can tell if it runs the query as a stream.
    needs_trial: bool = False


def env(name: str, default: str | None = None) -> str:
    value = os.environ.get(name)
    if default is not None:
        return value or default
    if value is None:
        print(f"the variable {name} is not set", file=sys.stderr)
        sys.exit(2)
    return value


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def unglobbed(path: str) -> str:
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def last_of_each_key(batch: DataFrame, key: list[str]) -> DataFrame:
    """The later of two rows with one key wins."""
    latest_first = Window.partitionBy(*map(quoted, key)).orderBy(F.desc("_ingest_order"))
    numbered = batch.withColumn("_ingest_order", F.monotonically_increasing_id())
    ranked = numbered.withColumn("_ingest_rank", F.row_number().over(latest_first))
    return ranked.where("_ingest_rank = 1").drop("_ingest_order", "_ingest_rank")

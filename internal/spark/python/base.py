TAKEN_OVER = "another run of this job took over"
HAND_OVER = "ingest export spark --hand-over JOB"


class Refusal(Exception):
    """Something that needs a person. The exit code is 2."""


@dataclass(frozen=True)
class Tenure:
    """Where Spark took the job over. The sink's mark counts batches from first_mark."""

    generation: int = 0
    first_mark: int = 2
    # Kafka's offsets as JSON, or None for the job's own start.
    offsets: str | None = None
    # Whether open groups have yet to be rebuilt from there, and the first event time, in microseconds, that is in one.
    rebuild: bool = False
    open_from: int | None = None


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

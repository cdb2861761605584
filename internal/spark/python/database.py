@dataclass(frozen=True)
class DatabaseSink:
    """Its database is a Postgres or a MySQL, which gives a transaction on the sink's table."""

    database: Callable[[str, str], "Transaction"]
    url: str
    table: str

    def read_mark(self, spark: SparkSession) -> tuple[int, int]:
        with contextlib.closing(self.database(self.url, self.table)) as transaction:
            return transaction.locked_mark()

    def claim(self, spark: SparkSession, output: Output) -> None:
        raise Refusal(f"the table has no mark of this job; create it with: {HAND_OVER}")

    def publish(self, batch: DataFrame, output: Output, generation: int, mark: int) -> bool:
        with contextlib.closing(self.database(self.url, self.table)) as transaction:
            if transaction.locked_mark() != (generation, mark - 1):
                return False
            if output.mode == "complete":
                transaction.delete(None)
            if output.mirror:
                transaction.delete(batch.where(DELETED).select(*map(quoted, output.key)))
                batch = batch.where(~F.col(DELETED)).drop(DELETED)
            transaction.insert(batch, output.key)
            transaction.commit(mark)
            return True


class Transaction(Protocol):
    def locked_mark(self) -> tuple[int, int]: ...
    def delete(self, keys: DataFrame | None) -> None:
        """Delete the rows with those keys, or all rows."""

    def insert(self, batch: DataFrame, key: list[str]) -> None: ...
    def commit(self, mark: int) -> None: ...
    def close(self) -> None: ...

@dataclass(frozen=True)
class ConsoleSink:
    """It keeps no mark, so it may show a batch twice."""

    limit: int

    def read_mark(self, spark: SparkSession) -> None:
        return None

    def claim(self, spark: SparkSession, output: Output) -> None:
        pass

    def publish(self, batch: DataFrame, output: Output, generation: int, mark: int) -> bool:
        batch.show(self.limit, truncate=False)
        return True

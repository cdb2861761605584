def find_tenure(_: SparkSession) -> tuple[Tenure, int]:
    """The console keeps no mark, so it may show a batch twice."""
    return Tenure(), 0


def publish(batch: DataFrame, _tenure: Tenure, _mark: int) -> bool:
    batch.show(LIMIT, truncate=False)
    return True

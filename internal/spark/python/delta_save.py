def publish(batch: DataFrame, _: Tenure, mark: int) -> bool:
    return commit(batch.sparkSession, mark, lambda: save(batch, "overwrite" if OUTPUT_MODE == "complete" else "append"))

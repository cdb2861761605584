def publish(batch: DataFrame, _: Tenure, mark: int) -> bool:
    last_of_each_key(batch).createOrReplaceTempView("_ingest_batch")
    columns = list(map(quoted, COLUMNS))
    merge = f"""
        MERGE {"WITH SCHEMA EVOLUTION" if "mergeSchema" in WRITE_OPTIONS else ""} INTO delta.{quoted(TABLE)} AS _old
        USING _ingest_batch AS _new ON {" AND ".join(f"_old.{key} <=> _new.{key}" for key in map(quoted, KEY))}
        WHEN MATCHED THEN UPDATE SET {", ".join(f"{column} = _new.{column}" for column in columns)}
        WHEN NOT MATCHED THEN INSERT ({", ".join(columns)}) VALUES ({", ".join("_new." + column for column in columns)})
    """
    return commit(batch.sparkSession, mark, lambda: batch.sparkSession.sql(merge).collect())

def read_mark(_: SparkSession) -> tuple[int, int]:
    with connect() as database:
        return locked_mark(database.cursor())


def claim(_: SparkSession) -> None:
    raise Refusal(f"the table has no mark of this job; create it with: {HAND_OVER}")


def publish(batch: DataFrame, tenure: Tenure, mark: int) -> bool:
    """Write the rows and move the mark in one transaction, if the mark is that of the batch before."""
    with connect() as database:
        cursor = database.cursor()
        if locked_mark(cursor) != (tenure.generation, mark - 1):
            return False
        if OUTPUT_MODE == "complete":
            cursor.execute(f"DELETE FROM {sql_table()}", ())
        insert(cursor, batch)
        move_mark(cursor, mark)
        database.commit()
        return True

def connect() -> psycopg.Connection[TupleRow]:
    try:
        # PgBouncer may not keep prepared statements.
        return psycopg.connect(URL.strip().removeprefix("jdbc:"), prepare_threshold=None)
    except psycopg.ProgrammingError:
        raise Refusal("psycopg cannot read the sink's url") from None  # Its own message may quote the password.


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""').replace("%", "%%") + '"'


def sql_table() -> str:
    return ".".join(map(sql_name, name_parts(TABLE)))


def find_mark(cursor: psycopg.Cursor[TupleRow]) -> tuple[str, int] | None:
    """The table of marks beside the sink's table, and the id of the sink's."""
    cursor.execute(
        "SELECT to_regclass(relnamespace::regnamespace || '._ingest_marks')::text, oid FROM pg_class"
        " WHERE oid = to_regclass(%s)",
        (sql_table().replace("%%", "%"),),
    )
    found = cursor.fetchone()
    return (found[0].replace("%", "%%"), found[1]) if found and found[0] else None


def locked_mark(cursor: psycopg.Cursor[TupleRow]) -> tuple[int, int]:
    if place := find_mark(cursor):
        query = f"SELECT generation, batch FROM {place[0]} WHERE target = %s::oid AND job = %s FOR UPDATE"
        for generation, batch in cursor.execute(query, (place[1], NAME)):
            return generation, batch
    return 0, 0


def move_mark(cursor: psycopg.Cursor[TupleRow], mark: int) -> None:
    if place := find_mark(cursor):
        update = f"UPDATE {place[0]} SET batch = %s, updated_at = now() WHERE target = %s::oid AND job = %s"
        cursor.execute(update, (mark, place[1], NAME))


def insert(cursor: psycopg.Cursor[TupleRow], batch: DataFrame) -> None:
    columns = ", ".join(map(sql_name, COLUMNS))
    cursor.execute(f"CREATE TEMPORARY TABLE _ingest_batch ON COMMIT DROP AS SELECT {columns} FROM {sql_table()} LIMIT 0", ())
    with cursor.copy("COPY _ingest_batch FROM STDIN") as copy:
        for row in database_rows(last_of_each_key(batch) if KEY else batch, datetime.timezone(datetime.timedelta())):
            # Postgres takes no NUL in text.
            copy.write_row([value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in row])
    statement = f"INSERT INTO {sql_table()} ({columns}) SELECT * FROM _ingest_batch"
    if KEY:
        updates = ", ".join(f"{name} = excluded.{name}" for name in map(sql_name, COLUMNS))
        statement += f" ON CONFLICT ({', '.join(map(sql_name, KEY))}) DO UPDATE SET {updates}"
    cursor.execute(statement, ())

class Postgres:
    def __init__(self, url: str, table: str) -> None:
        try:
            # PgBouncer may not keep prepared statements.
            self.connection = psycopg.connect(url.strip().removeprefix("jdbc:"), prepare_threshold=None)
        except psycopg.ProgrammingError:
            raise Refusal("psycopg cannot read the sink's url") from None  # Its own message may quote the password.
        self.cursor = self.connection.cursor()
        self.table = ".".join(map(self.name, name_parts(table)))

    @staticmethod
    def name(name: str) -> str:
        return '"' + name.replace('"', '""').replace("%", "%%") + '"'

    def find_mark(self) -> tuple[str, int] | None:
        """The table of marks beside the sink's table, and the id of the sink's."""
        self.cursor.execute(
            "SELECT to_regclass(relnamespace::regnamespace || '._ingest_marks')::text, oid FROM pg_class"
            " WHERE oid = to_regclass(%s)",
            (self.table.replace("%%", "%"),),
        )
        found = self.cursor.fetchone()
        return (found[0].replace("%", "%%"), found[1]) if found and found[0] else None

    def locked_mark(self) -> tuple[int, int]:
        if place := self.find_mark():
            query = f"SELECT generation, batch FROM {place[0]} WHERE target = %s::oid AND job = %s FOR UPDATE"
            for generation, batch in self.cursor.execute(query, (place[1], NAME)):
                return generation, batch
        return 0, 0

    def stage(self, rows: DataFrame, staging: str) -> None:
        columns = ", ".join(map(self.name, rows.columns))
        like_table = f"SELECT {columns} FROM {self.table} LIMIT 0"
        self.cursor.execute(f"CREATE TEMPORARY TABLE {staging} ON COMMIT DROP AS {like_table}", ())
        with self.cursor.copy(f"COPY {staging} FROM STDIN") as copy:
            for row in database_rows(rows, datetime.timezone(datetime.timedelta())):
                # Postgres takes no NUL in text.
                copy.write_row([value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in row])

    def delete(self, keys: DataFrame | None) -> None:
        statement = f"DELETE FROM {self.table} AS old"
        if keys is not None:
            self.stage(keys, "_ingest_keys")
            # The key of a change is never null.
            is_same = " AND ".join(f"old.{name} = gone.{name}" for name in map(self.name, keys.columns))
            statement += f" USING _ingest_keys AS gone WHERE {is_same}"
        self.cursor.execute(statement, ())

    def insert(self, batch: DataFrame, key: list[str]) -> None:
        self.stage(last_of_each_key(batch, key) if key else batch, "_ingest_batch")
        names = list(map(self.name, batch.columns))
        statement = f"INSERT INTO {self.table} ({', '.join(names)}) SELECT * FROM _ingest_batch"
        if key:
            updates = ", ".join(f"{name} = excluded.{name}" for name in names)
            statement += f" ON CONFLICT ({', '.join(map(self.name, key))}) DO UPDATE SET {updates}"
        self.cursor.execute(statement, ())

    def commit(self, mark: int) -> None:
        if place := self.find_mark():
            update = f"UPDATE {place[0]} SET batch = %s, updated_at = now() WHERE target = %s::oid AND job = %s"
            self.cursor.execute(update, (mark, place[1], NAME))
        self.connection.commit()

    def close(self) -> None:
        self.connection.close()

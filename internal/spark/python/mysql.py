class MySQL:
    def __init__(self, address: str, table: str) -> None:
        url = urllib.parse.urlsplit(address.strip().removeprefix("jdbc:"))
        if url.scheme != "mysql":
            raise Refusal("on Spark, write the sink's url as mysql://user:password@host:3306/database")
        options = dict(urllib.parse.parse_qsl(url.query))
        mode = options.get("ssl-mode", "VERIFY_CA" if "ssl-ca" in options else "PREFERRED").upper()
        tls = ssl.create_default_context(cafile=options.get("ssl-ca"))
        tls.check_hostname = mode == "VERIFY_IDENTITY"
        tls.verify_mode = ssl.CERT_REQUIRED if mode.startswith("VERIFY") else ssl.CERT_NONE
        if "ssl-cert" in options:
            tls.load_cert_chain(options["ssl-cert"], options.get("ssl-key"))
        self.connection = pymysql.connect(
            host=url.hostname,
            port=url.port or 3306,
            unix_socket=options.get("socket"),
            user=options.get("user") or urllib.parse.unquote(url.username or ""),
            password=(options.get("password") or urllib.parse.unquote(url.password or "")).encode(),
            database=[urllib.parse.unquote(url.path[1:]), *name_parts(table)][-2],
            ssl=None if mode in ("DISABLED", "PREFERRED") else tls,
            ssl_disabled=mode == "DISABLED",
            sql_mode="STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO",
            init_command="SET time_zone = '+00:00'",
        )
        self.cursor = self.connection.cursor()
        self.table = name_parts(table)[-1]

    @staticmethod
    def name(name: str) -> str:
        return quoted(name).replace("%", "%%")

    def locked_mark(self) -> tuple[int, int]:
        """A mark counts only while its table_id is in the table's comment."""
        query = "SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = DATABASE()"
        self.cursor.execute(query)
        comments = {name: comment for name, comment in self.cursor.fetchall()}
        if self.table in comments and "_ingest_marks" in comments:
            self.cursor.execute(
                "SELECT table_id, generation, batch FROM _ingest_marks WHERE table_name = %s AND job = %s FOR UPDATE",
                (self.table, NAME),
            )
            for table_id, generation, batch in self.cursor.fetchall():
                if table_id.decode() in comments[self.table]:
                    return generation, batch
        return 0, 0

    def execute_for(self, batch: DataFrame, before: str, after: str) -> None:
        """Run a statement around lists of the batch's rows."""
        values = f"({', '.join(['%s'] * len(batch.columns))})"
        rows = database_rows(batch, None)
        while some := list(itertools.islice(rows, 1000)):
            listed = ", ".join([values] * len(some))
            self.cursor.execute(before + listed + after, [value for row in some for value in row])

    def delete(self, keys: DataFrame | None) -> None:
        statement = f"DELETE FROM {self.name(self.table)}"
        if keys is None:
            self.cursor.execute(statement, ())
        else:
            self.execute_for(keys, f"{statement} WHERE ({', '.join(map(self.name, keys.columns))}) IN (", ")")

    def insert(self, batch: DataFrame, key: list[str]) -> None:
        names = list(map(self.name, batch.columns))
        update = " ON DUPLICATE KEY UPDATE " + ", ".join(f"{name} = VALUES({name})" for name in names) if key else ""
        self.execute_for(batch, f"INSERT INTO {self.name(self.table)} ({', '.join(names)}) VALUES ", update)

    def commit(self, mark: int) -> None:
        update = "UPDATE _ingest_marks SET batch = %s WHERE table_name = %s AND job = %s"
        self.cursor.execute(update, (mark, self.table, NAME))
        self.connection.commit()

    def close(self) -> None:
        self.connection.close()

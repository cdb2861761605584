def connect() -> "pymysql.Connection[Cursor]":
    url = urllib.parse.urlsplit(URL.strip().removeprefix("jdbc:"))
    if url.scheme != "mysql":
        raise Refusal("on Spark, write the sink's url as mysql://user:password@host:3306/database")
    options = dict(urllib.parse.parse_qsl(url.query))
    mode = options.get("ssl-mode", "VERIFY_CA" if "ssl-ca" in options else "PREFERRED").upper()
    tls = ssl.create_default_context(cafile=options.get("ssl-ca"))
    tls.check_hostname = mode == "VERIFY_IDENTITY"
    tls.verify_mode = ssl.CERT_REQUIRED if mode.startswith("VERIFY") else ssl.CERT_NONE
    if "ssl-cert" in options:
        tls.load_cert_chain(options["ssl-cert"], options.get("ssl-key"))
    return pymysql.connect(
        host=url.hostname,
        port=url.port or 3306,
        unix_socket=options.get("socket"),
        user=options.get("user") or urllib.parse.unquote(url.username or ""),
        password=(options.get("password") or urllib.parse.unquote(url.password or "")).encode(),
        database=[urllib.parse.unquote(url.path[1:]), *name_parts(TABLE)][-2],
        ssl=None if mode in ("DISABLED", "PREFERRED") else tls,
        ssl_disabled=mode == "DISABLED",
        sql_mode="STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO",
        init_command="SET time_zone = '+00:00'",
    )


def sql_name(name: str) -> str:
    return quoted(name).replace("%", "%%")


def sql_table() -> str:
    return sql_name(name_parts(TABLE)[-1])


def locked_mark(cursor: Cursor) -> tuple[int, int]:
    """A mark counts only while its table_id is in the table's comment."""
    table = name_parts(TABLE)[-1]
    cursor.execute("SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = DATABASE()")
    comments = {name: comment for name, comment in cursor.fetchall()}
    if table in comments and "_ingest_marks" in comments:
        query = "SELECT table_id, generation, batch FROM _ingest_marks WHERE table_name = %s AND job = %s FOR UPDATE"
        cursor.execute(query, (table, NAME))
        for table_id, generation, batch in cursor.fetchall():
            if table_id.decode() in comments[table]:
                return generation, batch
    return 0, 0


def move_mark(cursor: Cursor, mark: int) -> None:
    update = "UPDATE _ingest_marks SET batch = %s WHERE table_name = %s AND job = %s"
    cursor.execute(update, (mark, name_parts(TABLE)[-1], NAME))


def insert(cursor: Cursor, batch: DataFrame) -> None:
    names = list(map(sql_name, COLUMNS))
    values = f"({', '.join(['%s'] * len(names))})"
    update = " ON DUPLICATE KEY UPDATE " + ", ".join(f"{name} = VALUES({name})" for name in names) if KEY else ""
    rows = database_rows(batch, None)
    while some := list(itertools.islice(rows, 1000)):
        statement = f"INSERT INTO {sql_table()} ({', '.join(names)}) VALUES {', '.join([values] * len(some))}{update}"
        cursor.execute(statement, [value for row in some for value in row])

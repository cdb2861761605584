def location(path: str) -> str:
    """A path as Hadoop names it. A relative one starts at the job file's folder."""
    scheme, _, rest = path.partition("://")
    if scheme in ("s3", "s3a"):
        return "s3a://" + rest.rstrip("/")
    return "file://" + os.path.normpath(os.path.join(FOLDER, path.removeprefix("file://")))


def local_file(path: str) -> str:
    return os.path.join(FOLDER, path)


def file_pattern(path: str) -> str:
    """A file, folder or glob. Wildcards in the part of it that exists are plain characters."""
    if not path.startswith("file://"):
        return path
    plain = path = path.removeprefix("file://")
    while not os.path.exists(plain):
        plain = os.path.dirname(plain)
    # Spark streams a single file only if a glob names it.
    single = "{" + unglobbed(os.path.basename(path)) + "}"
    if os.path.isfile(path):
        return "file://" + os.path.join(unglobbed(os.path.dirname(path)), single)
    return "file://" + unglobbed(plain) + path.removeprefix(plain)


def duration(text: str) -> str:
    """A duration of the job file, such as 5m, as Spark spells it."""
    millis = {"us": 0.001, "mic": 0.001, "ms": 1, "mil": 1, "s": 1e3, "m": 6e4, "h": 36e5, "d": 864e5, "w": 6048e5}
    total = 0.0
    for amount, unit in re.findall(r"([\d.]+)\s*([a-z]+)", text.lower()):
        total += float(amount) * next(factor for start, factor in millis.items() if unit.startswith(start))
    return f"{round(total)} milliseconds"


def kafka_login(mechanism: str, username: str, password: str) -> str:
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    username, password = (json.dumps(text, ensure_ascii=False) for text in (username, password))
    return f"org.apache.kafka.common.security.{module} required username={username} password={password};"


def kafka_start(spark: SparkSession, start: str) -> dict[str, str]:
    start = start.strip()
    if start.lower() in ("earliest", "latest") or start.startswith("{"):
        return {"startingOffsets": re.sub(r':\s*"(-?\d+)"', r":\1", start)}
    if not start.isdigit():
        start = str(spark.range(1).select(F.unix_millis(F.lit(start).cast("timestamp"))).collect()[0][0])
    return {"startingTimestamp": start, "startingOffsetsByTimestampStrategy": "latest"}


def s3_settings(path: str, given: dict[str, str]) -> dict[str, str]:
    """Hadoop's settings for the bucket of a path, if it has one."""
    if not path.startswith("s3a://"):
        return {}
    endpoint = given.get("endpoint") or env("AWS_ENDPOINT_URL_S3", env("AWS_ENDPOINT_URL", ""))
    defaults = {"endpoint": endpoint, "endpoint.region": env("AWS_REGION", ""), "path.style.access": endpoint and "true"}
    bucket = path.split("/")[2]
    return {f"fs.s3a.bucket.{bucket}.{key}": value for key, value in (defaults | given).items() if value}


def read_text(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()


def files_in(spark: SparkSession, folder: str) -> list[str]:
    try:
        listing = spark.read.format("binaryFile").load(unglobbed(folder))
        return [row.path.rpartition("/")[2] for row in listing.select("path").collect()]
    except AnalysisException as error:
        if error.getCondition() == "PATH_NOT_FOUND":
            return []
        raise


def with_deletes(rows: DataFrame, changed: DataFrame) -> DataFrame:
    """Add a delete for each of the changed keys that has no row."""
    is_same = [F.col("changed." + name).eqNullSafe(F.col("rows." + name)) for name in map(quoted, changed.columns)]
    gone = changed.alias("changed").join(rows.alias("rows"), is_same, "left_anti").withColumn(DELETED, F.lit(True))
    return rows.withColumn(DELETED, F.lit(False)).unionByName(gone, allowMissingColumns=True)


def register_python(spark: SparkSession, name: str, place: str, params: str, returns: str, vectorized: bool) -> None:
    """Spark's workers get a function from a file by value, and import any other."""
    module, _, attribute = place.rpartition(":")
    if module.endswith(".py"):
        sys.path.append(os.path.dirname(module))
        function = runpy.run_path(module)[attribute]
    else:
        function = getattr(importlib.import_module(module), attribute)
    result_type = to_arrow_schema(spark.createDataFrame([], "result " + returns).schema).types[0]
    types = to_arrow_schema(spark.createDataFrame([], params).schema).types if params else []

    def call(*given: pyarrow.Array) -> pyarrow.Array:
        arrays = [array.cast(to) for array, to in zip(given, types, strict=True)] if types else given
        if vectorized:
            return function(*arrays).cast(result_type)
        return pyarrow.array(map(function, *(array.to_pylist(maps_as_pydicts="strict") for array in arrays)), result_type)

    spark.udf.register(name, F.arrow_udf(call, returns))


def registered_avro(url: str, username: str, password: str, topics: str) -> Column:
    """A record as the latest version of its subject. Any version that the registry has now may have written it."""
    address = urllib.parse.urlsplit(url)
    username = username or urllib.parse.unquote(address.username or "")
    login = f"{username}:{password or urllib.parse.unquote(address.password or '')}"
    headers = {"Authorization": "Basic " + base64.b64encode(login.encode()).decode()} if username else {}
    root = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl().rstrip("/")

    def ask(path: str) -> bytes:
        with urllib.request.urlopen(urllib.request.Request(root + path, headers=headers), timeout=60) as reply:
            return bytes(reply.read())

    schemas: dict[int, str] = {}
    for topic in topics.split(","):
        versions = f"/subjects/{urllib.parse.quote(topic.strip(), safe='')}-value/versions"
        for number in sorted(json.loads(ask(versions))):
            version = json.loads(ask(f"{versions}/{number}"))
            if version.get("references"):
                raise Refusal(f"the schema of {topic} refers to others, which Spark cannot resolve")
            latest = schemas[version["id"]] = version["schema"]
    frame, body = F.hex(F.substring("value", 1, 5)), F.expr("substring(value, 6)")
    record = F.when(F.col("value").isNull(), None)
    for number, schema in schemas.items():
        record = record.when(frame == f"{number:010X}", from_avro(body, schema, {"avroSchema": latest}))
    return record.otherwise(F.raise_error("a record has a schema that the registry lacked at the start; run again"))


def name_parts(table: str) -> list[str]:
    """A table's name, after that of its schema if it has one."""
    parts = re.findall(r'"(?:[^"]|"")+"(?=\.|$)|`(?:[^`]|``)+`(?=\.|$)|[^.]+', table)
    return [p[1:-1].replace(p[0] * 2, p[0]) if len(p) > 2 and p[0] == p[-1] and p[0] in '"`' else p for p in parts]


def database_rows(batch: DataFrame, zone: datetime.tzinfo | None) -> Iterator[list[object]]:
    """A batch's rows as ingest stores them: nested values as JSON, and times in UTC."""
    as_json = {
        "ignoreNullFields": "false",
        "timeZone": "UTC",
        "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'",
        "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    }
    epoch = datetime.datetime(1970, 1, 1, tzinfo=zone)
    kinds = [field.dataType.typeName() for field in batch.schema]
    columns = []
    for name, kind in zip(batch.columns, kinds, strict=True):
        column = F.col(quoted(name))
        if kind in ("struct", "array", "map"):
            column = F.to_json(column, as_json)
        columns.append(F.unix_micros(column) if kind == "timestamp" else column)
    for row in batch.select(*columns).toLocalIterator():
        yield [
            epoch + datetime.timedelta(microseconds=value) if kind == "timestamp" and value is not None else value
            for value, kind in zip(row, kinds, strict=True)
        ]

package job

// inputKeys are the keys of formats, and of the sources that need no server.
var inputKeys = map[string]string{
	"format": "How records are encoded.",
	"schema": "The columns as Spark DDL, such as: id STRING, ts TIMESTAMP.",
	"timestamp_format": "A Spark pattern, epoch_seconds, epoch_millis or epoch_micros. " +
		"ISO 8601 and epoch seconds need none.",
	"date_format":       "A Spark pattern for DATE columns.",
	"decimal_separator": "The mark between a number's whole part and its fraction, where it is written as text.",
	"delimiter":         "The character between CSV fields.",
	"escape": `The character before a quote inside a quoted CSV cell: ` +
		`a second quote by default, or \ as Spark writes it.`,
	"quote":   `The character around a CSV cell that holds the delimiter: " by default, or "" for none.`,
	"comment": "What starts a CSV line that is no row. A #Fields line among them is the header.",
	"short_rows": "What to do with a CSV row that lacks its last cells: " +
		"reject it (the default), or fill it with nulls.",
	"blank_rows": "What to do with a CSV row of empty cells: skip it, or keep it as a row of nulls.",
	"null_value": "The text that stands for null.",
	"total_rows": "What to do with a CSV row of totals, which is otherwise malformed: " +
		"skip it, or keep it as data.",
	"header":          "Whether a CSV file names its columns.",
	"encoding":        "The files' character encoding, such as windows-1252. The default is UTF-8.",
	"schema_file":     "An Avro or Protobuf schema.",
	"message":         "Which Protobuf message the records are.",
	"schema_registry": "A registry that speaks Confluent's protocol.",
	"Registry.url":    "The registry's URL.",

	"changes": "Makes the source a table whose rows change. Queries see its current rows.",
	"Changes.format": "debezium, or delta for a table's change feed. " +
		"Without it, each record is a row that replaces the one with its key.",
	"Changes.key": "The columns that identify a row.",
	"sequence_by": "What orders the changes of a key: the highest wins. By default the source's order counts.",
	"delete_when": "A condition that holds for the records that delete their key.",
	"decimal_handling": "The connector's decimal.handling.mode, for Debezium records without a schema: " +
		"precise or string.",
	"time_units": "For Debezium records without a schema, what each timestamp column counts: " +
		"millis, micros or nanos.",
	"tombstones":        "Whether a Kafka tombstone deletes its key (delete, the default), or means nothing (ignore).",
	"unavailable_value": "The connector's unavailable.value.placeholder, if it has its own.",

	"path": "A file, folder or glob, or a Delta table. " +
		"It is local or in a cloud, and a relative one starts at the job file's folder.",
	"max_files_per_batch": "The most files in a batch.",
	"ordered_names":       "New files always sort last, so listing resumes after the last name.",
	"folders":             "Read only these folders under path, such as dt=2025-03-01. Each may be a glob.",
	"on_damaged_file":     "What to do with a file that is damaged or cut short: fail (the default), or reject it.",
	"rows_per_second":     "How many rows to make up each second.",
	"address":             "The host:port to read lines from.",
	"refresh":             "How often the table is read again. By default, once for each run.",
}

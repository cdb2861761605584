package job

// serverKeys are the keys of S3, Kafka and Delta sources.
var serverKeys = map[string]string{
	"endpoint":    "The URL of an S3-compatible server.",
	"region":      "The bucket's region.",
	"path_style":  "Whether the bucket goes in the URL's path instead of its host.",
	"role_arn":    "An IAM role to assume.",
	"external_id": "The external id that the role requires.",
	"kms_key_id":  "The KMS key that encrypts what is written.",

	"brokers":               "Kafka brokers, as host:port.",
	"topics":                "The topics to read.",
	"topic_pattern":         "A regular expression that the whole names of the topics match.",
	"start":                 "Where a new job begins: earliest (the default), latest, a time, or offsets by topic and partition.",
	"max_records_per_batch": "The most records in a batch. The default is 5 million.",
	"on_data_loss":          "Whether to stop (fail, the default) or go on (skip) when unread records are gone or skipped.",
	"report_offsets_to":     "A consumer group that is told the job's position, for lag tools.",
	"tls":                   "true, or the certificates to use.",
	"ca_file":               "The certificates to trust, as PEM.",
	"cert_file":             "The client's certificate, as PEM.",
	"key_file":              "The client's private key, as PEM.",
	"sasl":                  "How to log in.",
	"mechanism":             "The SASL mechanism.",
	"username":              "Who logs in.",
	"password":              "The password. Write it as ${VARIABLE}.",

	"starting_version":    "The first version whose changes are read. By default the job starts with the table's current rows.",
	"starting_timestamp":  "Changes are read from this time on.",
	"ignore_deletes":      "Pass over commits that only delete rows.",
	"ignore_changes":      "Read the files that updates rewrite, which repeats their unchanged rows.",
	"skip_change_commits": "Pass over commits that change or delete rows.",
}

var sinkKeys = map[string]string{
	"Sink.path":        "The Delta table: a folder or s3://bucket/prefix.",
	"shared":           "Allow other ingest jobs to write here too.",
	"key":              "A row replaces the row with the same values in these columns. In update mode, and for a database, it defaults to the grouping keys.",
	"merge_schema":     "Add the output's new columns to an existing table.",
	"partition_by":     "The columns that partition a new table.",
	"compression":      "How data files are compressed.",
	"target_file_size": "The size at which a data file is closed, such as 128MB.",
	"properties":       "Delta table properties.",
	"auto_compact":     "Merge small files while the job runs. The default is true.",
	"auto_vacuum":      "Delete files that the table no longer needs. The default is false.",
	"url":              "The database's URL. Write a password in it as ${VARIABLE}.",
	"table":            "The table to write, which is created if it is missing.",
	"topic":            "The topic to write.",
	"message_key":      "The columns that make each record's key.",
	"limit":            "The most rows to print for each batch. The default is 20.",
}

package job

import "cmp"

// describe returns what an editor shows for a key. A key that means something
// else in one section is also listed under that section's type, as in "Sink.path".
func describe(key string) string {
	return cmp.Or(jobKeys[key], inputKeys[key], serverKeys[key], sinkKeys[key], codeKeys[key])
}

var jobKeys = map[string]string{
	"name":       "The job's identity in its checkpoint, its sink and its metrics.",
	"source":     "Where records come from. It is short for one entry of sources, named source.",
	"sources":    "The streams that queries read, by name.",
	"views":      "Queries that other queries read, by name: SQL, or a query with its own watermark and dedupe.",
	"outputs":    "What the job writes, by name: each has a query, an output_mode and a sink.",
	"query_file": "A file that holds the query.",
	"watermark":  "The event time, and how long to wait for records that are out of order.",
	"dedupe":     "Key columns or expressions. A record is dropped if its key was seen within the watermark's delay.",
	"lookups":    "Tables, by name, that the query may join.",
	"query":      "Spark SQL over sources, views and lookups. With one source, the default selects all of it.",
	"output_mode": "Write each group once when it closes (append, the default), whenever it changes (update), or " +
		"all groups in every batch (complete).",
	"sink": "Where rows go.",
	"trigger": "An interval such as 10 seconds (the default), available_now, once, 0s for back to back, " +
		"or continuous 1 second to let rows through as they come.",
	"checkpoint": "A folder, local or in a cloud, for the job's progress. For a Delta sink it defaults to " +
		"_checkpoints/<name> in the table.",
	"rejects":       "What happens to records that cannot be used.",
	"timezone":      "The zone for date functions, and for times written without one. The default is UTC.",
	"s3":            "How to reach S3. What is left out comes from the AWS SDK's usual settings.",
	"catalog":       "Where Delta tables that are given by name are found and registered.",
	"Catalog.url":   "The catalog's server. Glue's follows from the region.",
	"Catalog.token": "A token for Unity Catalog.",
	"Source.table":  "The table's name in the job's catalog, in place of path.",
	"Lookup.table":  "The table's name in the job's catalog, in place of path.",
	"parallelism":   "How many workers to use. The default is all cores.",
	"memory_limit": "The memory for the process, such as 2GB, or below 256MB for state alone. State past it goes to " +
		"disk. The default is 80% of the container's or machine's memory.",
	"state_dir": "A local folder for state past memory_limit. It is a cache, so losing it loses nothing. " +
		"The default is under the user's cache folder.",
	"type": "Which kind it is.",

	"column":       "The TIMESTAMP column that holds the event time.",
	"delay":        "How far the watermark stays behind the latest event, such as 5 minutes.",
	"expression":   "SQL that computes the column.",
	"max_future":   "A record further ahead of the clock is rejected. The default is 1 day.",
	"idle_timeout": "After this long without input, the watermark follows the clock.",
	"emit_after":   "Windows that end at or before this time are not written.",

	"Rejects.path": "The Delta table of rejected records. The default is rejects in the checkpoint.",
	"max_ratio": "The job stops if a larger share of a batch is malformed, in the future or in error. The " +
		"default is 0.1, or 0 for an output that reads changes.",
	"max_late_ratio": "The job stops if a larger share of a batch is late. By default there is no limit.",
	"keep_record":    "Whether a rejected record's bytes are kept. The default is true.",
}

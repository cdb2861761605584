package functions

import "strings"

// unsupported lists the Spark functions that ingest lacks, with the nearest thing that works.
var unsupported = []struct{ names, advice string }{
	{"input_file_name input_file_block_start input_file_block_length", "select the column _file"},
	{"monotonically_increasing_id spark_partition_id", "use uuid(), or the columns _partition and _offset"},
	{"schema_of_variant_agg", "group by schema_of_variant(v), and count"},
	{"java_method reflect try_reflect", "there is no JVM; write a function under functions"},
	{
		"current_user user session_user current_catalog current_database current_schema version",
		"write the value as a constant",
	},
	{"collate collations", "compare lower(…) of both sides"},
	{"when", "write CASE WHEN … THEN … END, or use if"},
	{"sql_keywords python_worker_logs", "put the rows in a lookup"},
	{"sentences", "use split"},
	{
		"approx_top_k_accumulate approx_top_k_combine approx_top_k_estimate count_min_sketch",
		"group by the value too and count, or use approx_top_k",
	},
	{"percentile_cont", "write WITHIN GROUP (ORDER BY x) after it, or use percentile"},
	{"histogram_numeric", "group by width_bucket, or use percentile_approx"},
	{"st_*", "keep the geometry as BINARY"},
}

func adviceFor(name string) string {
	for _, entry := range unsupported {
		for listed := range strings.FieldsSeq(entry.names) {
			prefix, isFamily := strings.CutSuffix(listed, "*")
			if listed == name || isFamily && strings.HasPrefix(name, prefix) {
				return entry.advice
			}
		}
	}
	return ""
}

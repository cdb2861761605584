package functions

import "strings"

// unsupported lists the Spark functions that ingest lacks, with the nearest thing that works.
var unsupported = []struct{ names, advice string }{
	{"grouping grouping_id", "group by all the columns, and add up the levels when reading the table"},
	{"input_file_name input_file_block_start input_file_block_length", "select the column _file"},
	{"monotonically_increasing_id spark_partition_id", "use uuid(), or the columns _partition and _offset"},
	{"from_avro from_protobuf schema_of_avro", "set format on the source"},
	{"to_avro to_protobuf to_csv to_xml", "use to_json or concat_ws"},
	{"from_xml schema_of_xml xpath xpath_string xpath_int xpath_long xpath_short xpath_float xpath_double " +
		"xpath_number xpath_boolean",
		"use regexp_extract"},
	{"schema_of_variant_agg", "group by schema_of_variant(v), and count"},
	{"schema_of_csv", "write the schema out; ingest init infers one from a sample"},
	{"make_interval try_make_interval", "use make_dt_interval or make_ym_interval"},
	{
		"time make_time to_time try_to_time current_time time_diff time_trunc",
		"there is no TIME type; use date_format(ts, 'HH:mm:ss')",
	},
	{"to_number try_to_number", "remove separators with replace or regexp_replace, and CAST to DECIMAL"},
	{"aes_encrypt aes_decrypt try_aes_decrypt", "use sha2 or mask to hide a value"},
	{"java_method reflect try_reflect", "there is no JVM; write the logic in SQL"},
	{
		"current_user user session_user current_catalog current_database current_schema version",
		"write the value as a constant",
	},
	{"collate collation collations", "compare lower(…) of both sides"},
	{"when", "write CASE WHEN … THEN … END, or use if"},
	{"range sql_keywords python_worker_logs", "use explode(sequence(…)), or put the rows in a lookup"},
	{"quote", "use concat and replace"},
	{"sentences", "use split"},
	{"shuffle uniform randstr", "use rand() or uuid()"},
	{"map_zip_with", "use transform_values, and look each key up in the other map"},
	{"luhn_check", "use aggregate over split(text, '')"},
	{"make_valid_utf8 validate_utf8 try_validate_utf8", "use is_valid_utf8"},
	{
		"mode approx_top_k approx_top_k_accumulate approx_top_k_combine approx_top_k_estimate count_min_sketch",
		"group by the value too, and count",
	},
	{"percentile_cont", "write WITHIN GROUP (ORDER BY x) after it, or use percentile"},
	{"percentile_disc histogram_numeric", "use percentile or percentile_approx"},
	{"skewness kurtosis", "compute it from avg(x), avg(x * x) and the higher powers"},
	{
		"regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy",
		"compute it from avg, var_pop and covar_pop",
	},
	{"hll_* theta_* bitmap_*", "use approx_count_distinct or count(DISTINCT …)"},
	{"kll_*", "use percentile_approx"},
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

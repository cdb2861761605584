package sparktest

import "regexp"

// departures are the differences that docs/sql.md lists. A difference is one of them if its SQL, its
// SQL with its inputs, Spark's result and ingest's each match the pattern for it.
var departures = []struct{ reason, sql, inputs, spark, ours string }{
	{
		reason: "a time out of range is an error, where Spark wraps around",
		sql:    `date_add|date_sub|dateadd|date_\d [+-]|\) [+-] |from_unixtime|(?i:timestamp)`,
		spark:  `^[^!]`,
		ours:   `OVERFLOW\] .* (DATE|TIMESTAMP)\b`,
	},
	{
		reason: "a time out of range is an error, where Spark wraps around and fails later",
		sql:    `\(from_unixtime`,
		spark:  `^!`,
		ours:   `^!\[DATETIME_OVERFLOW\] timestamp_seconds`,
	},
	{
		reason: "a time out of range is null in a try form, where Spark wraps around",
		sql:    `try_to_timestamp\(\(?(double|float|fine|huge)|TRY_CAST\(.* AS TIMESTAMP\)`,
		inputs: `E\d\d|\d{19}`,
		spark:  `^-?\d+$`,
		ours:   `^null$`,
	},
	{
		reason: "a character beyond U+FFFF is one character, where Java counts two",
		sql:    `regexp_|split\(|str_to_map|mask\(|format_string`,
		inputs: `😀`,
		spark:  `^[^!]`,
		ours:   `^[^!]`,
	},
	{
		reason: "a result has U+FFFD where Spark keeps bytes that are not UTF-8",
		spark:  `\bx[0-9a-f]{2}`,
		ours:   `\x{FFFD}`,
	},
	{
		reason: "abs and negation keep every digit, where Spark keeps 34",
		sql:    `abs\(|negative\(|^- `,
		inputs: `[\d.]{36}`,
		ours:   `[\d.]{36}`,
	},
	{
		reason: "a variant is not made of NaN, which is not JSON",
		sql:    `^from_json.*VARIANT`,
		inputs: `NaN`,
		ours:   `^null$`,
	},
	{
		reason: "a bare NULL is taken where Spark wants it cast",
		sql:    `\bNULL\b`,
		spark:  `^refusal: (DATATYPE_MISMATCH|INVALID_EXTRACT)`,
		ours:   `^type `,
	},
	{
		reason: "array and map functions cast a number, where Spark refuses",
		sql:    `^array_(append|prepend|insert|position|contains|remove)|^(try_)?element_at`,
		spark:  `^refusal: DATATYPE_MISMATCH`,
		ours:   `^type `,
	},
	{
		reason: "an extreme argument gives a value or null, where Spark crashes",
		sql:    `try_element_at|split_part|[lr]pad|try_make_timestamp`,
		spark:  `^!(ArrayIndexOutOfBounds|NegativeArraySize|Arithmetic)Exception`,
		ours:   `^[^!]`,
	},
	{
		reason: "an argument's error counts, where Spark's optimiser drops the argument",
		sql: `nvl2\(\(|^(date_)?trunc\(.*\('|^\(.*\) IS (NOT )?NULL|^is(not)?null\(\(|` +
			`^if\(\(.*, (int_0, int_0|int_1, int_1)\)|THEN (text_0 ELSE text_0|text_1 ELSE text_1)`,
		spark: `^[^!]`,
		ours:  `^!`,
	},
	{
		reason: "an argument after a null is not evaluated, where Spark does so for some functions",
		sql:    `^(array_join|(try_)?make_timestamp\w*)\(.*, \(|^ts_\d \+ \(`,
		inputs: `=NULL`,
		spark:  `^!`,
		ours:   `^null$`,
	},
	{
		reason: "an index past the range of INT is an error, where Spark keeps its low bits",
		sql:    `\[long_\d\]`,
		inputs: `long_\d=-?\d{10}`,
		ours:   `^!\[CAST_OVERFLOW\] .* does not fit in INT`,
	},
	{
		reason: "a bad constant zone is refused, where Spark lets it pass in a branch that no row takes",
		sql:    `^(CASE|if\().*'\+19:00'`,
		spark:  `^type `,
		ours:   `^refusal: unknown time zone`,
	},
	{
		reason: "lower(upper(x)) does both, where Spark's optimiser drops one",
		sql:    `(lower|lcase|upper|ucase)\(\((lower|lcase|upper|ucase)\(`,
		inputs: `ß|İ|Σ`,
		spark:  `^'`,
		ours:   `^'`,
	},
	{
		reason: "from_json loses only the field for bad Base64, where Spark loses the record",
		sql:    `^from_json\(.*BINARY`,
		spark:  `^\[null, null\]$`,
		ours:   `, null\]$`,
	},
	{
		reason: "schema_of_json names a repeated key once",
		sql:    `schema_of_json\('\{"a":1,"a":2`,
		spark:  `(?i)a: ?bigint, ?a:`,
	},
	{
		reason: "sums are exact, where Spark's overflow or round on the way",
		sql:    `^(try_)?(sum|avg|mean)\((DISTINCT )?(long|fine|huge|span|months)_`,
		inputs: `\d{19}|'1\d{8}'|^[^=]*$`,
		ours:   `^[^!]`,
	},
	{
		reason: "percentile_approx sorts NaN last, where Spark's answer depends on the order of rows",
		sql:    `^(percentile_approx|approx_percentile)`,
		inputs: `(?i)nan`,
	},
	{
		reason: "a variance that overflows is NaN or infinite by the order of rows",
		sql:    `^(covar_|var|std)`,
		inputs: `E308`,
		spark:  `NaN|Infinity`,
		ours:   `NaN|Infinity`,
	},
	{
		reason: "corr of a constant is null, where Spark divides by zero",
		sql:    `^corr\(`,
		spark:  `DIVIDE_BY_ZERO`,
	},
}

// departure returns the reason for a difference that is intended, or nothing.
func departure(d difference) string {
	matches := func(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	for _, known := range departures {
		sameQuestion := matches(known.sql, d.sql) && matches(known.inputs, d.sql+d.inputs)
		if sameQuestion && matches(known.spark, d.spark) && matches(known.ours, d.ours) {
			return known.reason
		}
	}
	return ""
}

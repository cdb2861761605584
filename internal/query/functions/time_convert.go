package functions

import (
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func timeConversionFunctions() []*expr.Function {
	const source = "(source STRING|DATE|" + anyTimestamp
	const sourceOrNumber = source + "|NUMBER, pattern PATTERN?) "
	const standard = "pattern PATTERN = 'yyyy-MM-dd HH:mm:ss'"
	since1970 := func(name string, unit int64) *expr.Function {
		return &expr.Function{
			Signature: "unix_" + name + "(ts TIMESTAMP) BIGINT",
			Exact:     true,
			Row:       func(s *expr.Step) error { return s.PutLong(datetime.FloorDiv(s.Long(0), unit)) },
			Summary:   "Whole " + name + " since 1970, rounded down.",
		}
	}
	return []*expr.Function{
		{
			Signature: "current_timestamp() TIMESTAMP",
			Aliases:   "now",
			Varies:    expr.ByBatch,
			Row:       func(s *expr.Step) error { return s.PutLong(s.Now()) },
			Summary:   "When the batch started; the same for all its rows.",
		},
		{
			Signature: "current_date() DATE",
			Aliases:   "curdate",
			Typing:    expr.Means("CAST(now() AS DATE)"),
			Summary:   "The date of current_timestamp.",
		},
		{
			Signature: "localtimestamp() TIMESTAMP_NTZ",
			Typing:    expr.Means("CAST(now() AS TIMESTAMP_NTZ)"),
			Summary:   "current_timestamp as the job's clocks read it.",
		},
		{
			Signature: "current_timezone() STRING",
			Row:       func(s *expr.Step) error { return s.PutString(s.Zone().String()) },
			Summary:   "The job's time zone.",
		},
		{
			Signature: "to_date" + source + ", pattern PATTERN?) DATE",
			Typing:    typeToTime,
			Build:     toTime,
			Summary:   "A date read by the pattern, or else cast.",
		},
		{
			Signature: "try_to_date" + source + ", pattern PATTERN?) DATE",
			Typing:    typeToTime,
			Build:     toTime,
			Lenient:   true,
			Summary:   "to_date, or null if the text does not fit.",
		},
		{
			Signature: "to_timestamp" + sourceOrNumber + "TIMESTAMP",
			Aliases:   "to_timestamp_ltz",
			Typing:    typeToTime,
			Build:     toTime,
			Summary:   "A timestamp read by the pattern, or else cast; a number is seconds since 1970.",
		},
		{
			Signature: "try_to_timestamp" + sourceOrNumber + "TIMESTAMP",
			Typing:    typeToTime,
			Build:     toTime,
			Lenient:   true,
			Summary:   "to_timestamp, or null if the text does not fit.",
		},
		{
			Signature: "to_timestamp_ntz" + source + ", pattern PATTERN?) TIMESTAMP_NTZ",
			Typing:    typeToTime,
			Build:     toTime,
			Summary:   "Likewise, without a zone.",
		},
		{
			Signature: "date_format(ts TIMESTAMP, pattern PATTERN) STRING",
			Typing:    typeDateFormat,
			Prepare:   keeping(formatTimestamp),
			Summary:   "The time printed by the pattern.",
		},
		{
			Signature:     "unix_timestamp" + source + " = now(), " + standard + ") BIGINT",
			Aliases:       "to_unix_timestamp",
			NamesDefaults: true,
			Exact:         true,
			Typing:        expr.Means("unix_micros(to_timestamp(source, pattern)) div 1000000"),
			Summary:       "Seconds since 1970; text is read by the pattern.",
		},
		{
			Signature:     "from_unixtime(seconds BIGINT, " + standard + ") STRING",
			NamesDefaults: true,
			Typing:        expr.Means("date_format(timestamp_seconds(seconds), pattern)"),
			Summary:       "Seconds since 1970, printed by the pattern.",
		},
		since1970("seconds", datetime.MicrosPerSecond), since1970("millis", datetime.MicrosPerMilli),
		since1970("micros", 1),
		{Signature: "unix_date(date DATE) INT", Exact: true, Build: always(expr.Retype), Summary: "Days since 1970."},
		{
			Signature: "timestamp_seconds(n NUMBER) TIMESTAMP",
			Exact:     true,
			Row:       fromSeconds,
			Summary:   "The time n seconds after the start of 1970; n may have a fraction.",
		},
		{
			Signature: "timestamp_millis(n INTEGER) TIMESTAMP",
			Row: func(s *expr.Step) error {
				micros, ok := multiplyExact(s.Long(0), datetime.MicrosPerMilli)
				return putTimestamp(s, micros, ok)
			},
			Summary: "The time n milliseconds after it.",
		},
		{
			Signature: "timestamp_micros(n INTEGER) TIMESTAMP",
			Build:     always(expr.Retype),
			Summary:   "The time n microseconds after it.",
		},
		{
			Signature: "date_from_unix_date(days INT) DATE",
			Build:     always(expr.Retype),
			Summary:   "The date so many days after it.",
		},
		{
			Signature: "from_utc_timestamp(ts TIMESTAMP, zone ZONE) TIMESTAMP",
			Row:       shiftZone(datetime.ToLocal),
			Summary:   "The time moved forward by the zone's offset.",
		},
		{
			Signature: "to_utc_timestamp(ts TIMESTAMP, zone ZONE) TIMESTAMP",
			Row:       shiftZone(datetime.FromLocal),
			Summary:   "The time moved back by the zone's offset.",
		},
		{
			Signature: "convert_timezone(first ZONE, second, third?) TIMESTAMP_NTZ",
			Syntax:    "convert_timezone([from ZONE,] to ZONE, ts TIMESTAMP_NTZ)",
			Typing:    typeConvertZone,
			Row:       convertZone,
			Summary:   "What the clocks of one zone read when those of another, or the job's, read ts.",
		},
	}
}

func typeToTime(b *expr.Binding, n *expr.Node) *expr.Node {
	if len(n.Args) == 1 {
		return n
	}
	if n.Args[0].Type.Kind.IsNumeric() {
		return b.Failf(n.Pos, "%s reads only text by a pattern; CAST the number to STRING", n.Op)
	}
	text, ok := n.Args[1].Text()
	if ok && n.Args[0].Type.Kind == schema.String {
		if err := must(datetime.CompilePattern(text)).CheckParsable(); err != nil {
			return b.Failf(n.Args[1].Pos, "%v", err)
		}
	}
	return n
}

func toTime(n *expr.Node) expr.Kernel {
	from := n.Args[0].Type.Kind
	switch {
	case from == n.Type.Kind:
		return expr.Retype
	// Given a pattern, Spark takes the microseconds of either kind of timestamp as they are.
	case len(n.Args) == 2 && isTimestamp(from) && isTimestamp(n.Type.Kind):
		return expr.Retype
	case len(n.Args) == 2 && from == schema.Date:
		return expr.PerRow(func(s *expr.Step) error {
			micros, ok := datetime.Instant(s.Long(0), 0, s.Zone())
			return putTimestamp(s, micros, ok)
		})
	case len(n.Args) == 2 && isTimestamp(from):
		return expr.PerRow(func(s *expr.Step) error {
			days, _ := datetime.Split(s.Long(0), s.Zone())
			return s.PutLong(days)
		})
	case len(n.Args) == 1 || from != schema.String:
		return castKernel(n)
	default:
		return expr.PerRow(keeping(parseByPattern)(n))
	}
}

func parseByPattern(s *expr.Step, patterns *memo[*datetime.Pattern]) error {
	pattern, err := patterns.get(s.Bytes(1), datetime.CompilePattern)
	if err != nil {
		return err
	}
	var value int64
	var ok bool
	if s.Node.Type.Kind == schema.TimestampNTZ {
		value, ok = pattern.ParseNTZ(s.Bytes(0))
	} else {
		value, ok = pattern.Parse(s.Bytes(0), s.Zone())
	}
	if s.Node.Type.Kind == schema.Date {
		value, _ = datetime.Split(value, s.Zone())
	}
	switch {
	case ok:
		return s.PutLong(value)
	case s.Lenient:
		return nil
	default:
		return sparkError("CANNOT_PARSE_TIMESTAMP",
			"%s does not fit the pattern %s; use try_to_timestamp to get null instead", s.Show(0), s.Show(1))
	}
}

func typeDateFormat(b *expr.Binding, n *expr.Node) *expr.Node {
	if text, ok := n.Args[1].Text(); ok {
		if _, err := printablePattern(text); err != nil {
			return b.Failf(n.Args[1].Pos, "%v", err)
		}
	}
	return n
}

func printablePattern(text string) (*datetime.Pattern, error) {
	pattern, err := datetime.CompilePattern(text)
	if err != nil {
		return nil, err
	}
	return pattern, pattern.CheckPrintable()
}

func formatTimestamp(s *expr.Step, patterns *memo[*datetime.Pattern]) error {
	pattern, err := patterns.get(s.Bytes(1), printablePattern)
	if err != nil {
		return err
	}
	return s.PutAppended(pattern.Append(s.Out.Bytes, s.Long(0), s.Zone()))
}

func fromSeconds(s *expr.Step) error {
	kind := s.Args[0].Type.Kind
	switch {
	case kind.IsIntegral():
		micros, ok := multiplyExact(s.Long(0), datetime.MicrosPerSecond)
		return putTimestamp(s, micros, ok)
	case kind == schema.Decimal:
		value, scale := s.Decimal(0)
		cut, _ := decimal.Rescale(value, scale, schema.MaxPrecision, min(scale, 6))
		whole, _ := decimal.Rescale(cut, min(scale, 6), schema.MaxPrecision, scale)
		if whole != value {
			return sparkError("ARITHMETIC_OVERFLOW", "%s is finer than a microsecond; round it to 6 places", s.Show(0))
		}
		micros, ok := scaleByDecimal(decimal.Multiply, datetime.MicrosPerSecond, s, 0)
		return putTimestamp(s, micros, ok)
	case !isFinite(s.Float(0)):
		return nil
	default:
		return s.PutLong(saturate(s.Float(0) * 1e6))
	}
}

func shiftZone(shift func(int64, *time.Location) int64) expr.RowFunc {
	return func(s *expr.Step) error {
		zone, err := namedZone(s, 1)
		if err != nil {
			return err
		}
		micros, ok := addExact(s.Long(0), shift(s.Long(0), zone)-s.Long(0))
		return putTimestamp(s, micros, ok)
	}
}

func typeConvertZone(b *expr.Binding, n *expr.Node) *expr.Node {
	if len(n.Args) == 2 {
		return expr.Means("convert_timezone(current_timezone(), first, second)")(b, n)
	}
	n.Args[1], n.Args[2] = b.Coerce(n.Args[1], stringType), b.Coerce(n.Args[2], ntzType)
	b.CheckText(n.Args[1], checkWith(datetime.LoadZone))
	return n
}

func convertZone(s *expr.Step) error {
	from, err := namedZone(s, 0)
	if err != nil {
		return err
	}
	to, err := namedZone(s, 1)
	if err != nil {
		return err
	}
	micros, ok := addExact(s.Long(2), datetime.ToLocal(datetime.FromLocal(s.Long(2), from), to)-s.Long(2))
	return putTimestamp(s, micros, ok)
}

func namedZone(s *expr.Step, arg int) (*time.Location, error) {
	if zone, ok := datetime.LookupZone(s.Bytes(arg)); ok {
		return zone, nil
	}
	return nil, sparkError("INVALID_TIMEZONE", "%s is not a time zone such as 'Europe/Berlin' or '+02:00'", s.Show(arg))
}

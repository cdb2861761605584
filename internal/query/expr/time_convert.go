package expr

import (
	"time"

	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func timeConversionFunctions() []*function {
	const source = "(source STRING|DATE|" + anyTimestamp
	const sourceOrNumber = source + "|NUMBER, pattern PATTERN?) "
	const standard = "pattern PATTERN = 'yyyy-MM-dd HH:mm:ss'"
	since1970 := func(name string, unit int64) *function {
		return &function{signature: "unix_" + name + "(ts TIMESTAMP) BIGINT", exact: true, summary: "Whole " + name + " since 1970, rounded down.",
			row: func(s *step) error { return s.putLong(datetime.FloorDiv(s.long(0), unit)) }}
	}
	return []*function{
		{signature: "current_timestamp() TIMESTAMP", aliases: "now", varies: byBatch, summary: "When the batch started; the same for all its rows.",
			row: func(s *step) error { return s.putLong(s.frame.program.input.Now) }},
		{signature: "current_date() DATE", aliases: "curdate", typing: means("CAST(now() AS DATE)"), summary: "The date of current_timestamp."},
		{signature: "localtimestamp() TIMESTAMP_NTZ", typing: means("CAST(now() AS TIMESTAMP_NTZ)"), summary: "current_timestamp as the job's clocks read it."},
		{signature: "current_timezone() STRING", row: func(s *step) error { return s.putString(s.zone().String()) }, summary: "The job's time zone."},
		{signature: "to_date" + source + ", pattern PATTERN?) DATE", typing: typeToTime, build: toTime, summary: "A date read by the pattern, or else cast."},
		{signature: "try_to_date" + source + ", pattern PATTERN?) DATE", typing: typeToTime, build: toTime, lenient: true, summary: "to_date, or null if the text does not fit."},
		{signature: "to_timestamp" + sourceOrNumber + "TIMESTAMP", aliases: "to_timestamp_ltz", typing: typeToTime, build: toTime,
			summary: "A timestamp read by the pattern, or else cast; a number is seconds since 1970."},
		{signature: "try_to_timestamp" + sourceOrNumber + "TIMESTAMP", typing: typeToTime, build: toTime, lenient: true,
			summary: "to_timestamp, or null if the text does not fit."},
		{signature: "to_timestamp_ntz" + source + ", pattern PATTERN?) TIMESTAMP_NTZ", typing: typeToTime, build: toTime, summary: "Likewise, without a zone."},
		{signature: "date_format(ts TIMESTAMP, pattern PATTERN) STRING", typing: typeDateFormat, row: formatTimestamp, summary: "The time printed by the pattern."},
		{signature: "to_char(ts, pattern STRING) STRING", aliases: "to_varchar", typing: typeToChar, summary: "date_format, for a date or a timestamp."},
		{signature: "unix_timestamp" + source + " = now(), " + standard + ") BIGINT", aliases: "to_unix_timestamp", namesDefaults: true,
			exact: true, typing: means("unix_micros(to_timestamp(source, pattern)) div 1000000"), summary: "Seconds since 1970; text is read by the pattern."},
		{signature: "from_unixtime(seconds BIGINT, " + standard + ") STRING", namesDefaults: true,
			typing: means("date_format(timestamp_seconds(seconds), pattern)"), summary: "Seconds since 1970, printed by the pattern."},
		since1970("seconds", datetime.MicrosPerSecond), since1970("millis", datetime.MicrosPerMilli), since1970("micros", 1),
		{signature: "unix_date(date DATE) INT", exact: true, build: always(retype), summary: "Days since 1970."},
		{signature: "timestamp_seconds(n NUMBER) TIMESTAMP", exact: true, row: fromSeconds, summary: "The time n seconds after the start of 1970; n may have a fraction."},
		{signature: "timestamp_millis(n INTEGER) TIMESTAMP", summary: "The time n milliseconds after it.",
			row: func(s *step) error { return s.putTimestamp(multiplyExact(s.long(0), datetime.MicrosPerMilli)) }},
		{signature: "timestamp_micros(n INTEGER) TIMESTAMP", build: always(retype), summary: "The time n microseconds after it."},
		{signature: "date_from_unix_date(days INT) DATE", build: always(retype), summary: "The date so many days after it."},
		{signature: "from_utc_timestamp(ts TIMESTAMP, zone ZONE) TIMESTAMP", row: shiftZone(datetime.ToLocal), summary: "The time moved forward by the zone's offset."},
		{signature: "to_utc_timestamp(ts TIMESTAMP, zone ZONE) TIMESTAMP", row: shiftZone(datetime.FromLocal), summary: "The time moved back by the zone's offset."},
		{signature: "convert_timezone(first ZONE, second, third?) TIMESTAMP_NTZ", syntax: "convert_timezone([from ZONE,] to ZONE, ts TIMESTAMP_NTZ)",
			typing: typeConvertZone, row: convertZone, summary: "What the clocks of one zone read when those of another, or the job's, read ts."},
	}
}

func typeToTime(b *binding, n *Node) *Node {
	if len(n.Args) == 1 {
		return n
	}
	if n.Args[0].Type.Kind.IsNumeric() {
		return b.failf(n.Pos, "%s reads only text by a pattern; CAST the number to STRING", n.Op)
	}
	if text, ok := n.Args[1].text(); ok && n.Args[0].Type.Kind == schema.String {
		if err := must(datetime.CompilePattern(text)).CheckParsable(); err != nil {
			return b.failf(n.Args[1].Pos, "%v", err)
		}
	}
	return n
}

func toTime(n *Node) kernel {
	switch from := n.Args[0].Type.Kind; {
	case from == n.Type.Kind:
		return retype
	// Given a pattern, Spark takes the microseconds of either kind of timestamp as they are.
	case len(n.Args) == 2 && isTimestamp(from) && isTimestamp(n.Type.Kind):
		return retype
	case len(n.Args) == 2 && from == schema.Date:
		return perRow(func(s *step) error { return s.putTimestamp(datetime.Instant(s.long(0), 0, s.zone())) })
	case len(n.Args) == 2 && isTimestamp(from):
		return perRow(func(s *step) error {
			days, _ := datetime.Split(s.long(0), s.zone())
			return s.putLong(days)
		})
	case len(n.Args) == 1 || from != schema.String:
		return castKernel(n)
	default:
		return perRow(parseByPattern)
	}
}

func parseByPattern(s *step) error {
	pattern, err := s.patterns.get(s.bytes(1), datetime.CompilePattern)
	if err != nil {
		return err
	}
	var value int64
	var ok bool
	if s.node.Type.Kind == schema.TimestampNTZ {
		value, ok = pattern.ParseNTZ(s.bytes(0))
	} else if value, ok = pattern.Parse(s.bytes(0), s.zone()); s.node.Type.Kind == schema.Date {
		value, _ = datetime.Split(value, s.zone())
	}
	switch {
	case ok:
		return s.putLong(value)
	case s.lenient:
		return nil
	default:
		return sparkError("CANNOT_PARSE_TIMESTAMP", "%s does not fit the pattern %s; use try_to_timestamp to get null instead", s.show(0), s.show(1))
	}
}

func typeToChar(b *binding, n *Node) *Node {
	if !isDatetime(n.Args[0].Type.Kind) {
		return b.failf(n.Pos, "to_char of %s is not supported: use format_number or format_string for numbers, and hex or base64 for bytes", typeName(n.Args[0].Type))
	}
	return b.apply(n.Pos, "date_format", n.Args...)
}

func typeDateFormat(b *binding, n *Node) *Node {
	if text, ok := n.Args[1].text(); ok {
		if _, err := printablePattern(text); err != nil {
			return b.failf(n.Args[1].Pos, "%v", err)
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

func formatTimestamp(s *step) error {
	pattern, err := s.patterns.get(s.bytes(1), printablePattern)
	if err != nil {
		return err
	}
	return s.putAppended(pattern.Append(s.out.Bytes, s.long(0), s.zone()))
}

func fromSeconds(s *step) error {
	switch kind := s.args[0].Type.Kind; {
	case kind.IsIntegral():
		return s.putTimestamp(multiplyExact(s.long(0), datetime.MicrosPerSecond))
	case kind == schema.Decimal:
		value, scale := s.decimal(0)
		cut, _ := decimal.Rescale(value, scale, schema.MaxPrecision, min(scale, 6))
		if whole, _ := decimal.Rescale(cut, min(scale, 6), schema.MaxPrecision, scale); whole != value {
			return sparkError("ARITHMETIC_OVERFLOW", "%s is finer than a microsecond; round it to 6 places", s.show(0))
		}
		return s.putTimestamp(scaleByDecimal(decimal.Multiply, datetime.MicrosPerSecond, s, 0))
	case !isFinite(s.float(0)):
		return nil
	default:
		return s.putLong(saturate(s.float(0) * 1e6))
	}
}

func shiftZone(shift func(int64, *time.Location) int64) rowFunc {
	return func(s *step) error {
		zone, err := s.namedZone(1)
		if err != nil {
			return err
		}
		return s.putTimestamp(addExact(s.long(0), shift(s.long(0), zone)-s.long(0)))
	}
}

func typeConvertZone(b *binding, n *Node) *Node {
	if len(n.Args) == 2 {
		return means("convert_timezone(current_timezone(), first, second)")(b, n)
	}
	n.Args[1], n.Args[2] = b.coerce(n.Args[1], stringType), b.coerce(n.Args[2], ntzType)
	b.checkText(n.Args[1], "ZONE")
	return n
}

func convertZone(s *step) error {
	from, err := s.namedZone(0)
	if err != nil {
		return err
	}
	to, err := s.namedZone(1)
	if err != nil {
		return err
	}
	return s.putTimestamp(addExact(s.long(2), datetime.ToLocal(datetime.FromLocal(s.long(2), from), to)-s.long(2)))
}

package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

var epochUnits = map[string]time.Duration{
	"epoch_seconds": time.Second, "epoch_millis": time.Millisecond, "epoch_micros": time.Microsecond,
}

func (f *Format) parseTimeFormats() (err error) {
	given := f.settings.TimestampFormat
	f.cells.OnDistantEpoch = sync.OnceFunc(func() {
		f.log.Warn("a number read as epoch seconds falls after the year 5000; " +
			"if it counts smaller units, set timestamp_format to epoch_millis or epoch_micros")
	})
	f.cells.OnEarlyEpoch = sync.OnceFunc(func() {
		f.log.Warn("a number read as " + given + " falls in early 1970; " +
			"if it counts seconds, set timestamp_format to epoch_seconds, or for milliseconds to epoch_millis")
	})
	f.cells.EpochUnit = epochUnits[given]
	if f.cells.EpochUnit == 0 {
		if strings.HasPrefix(strings.ToLower(given), "epoch") {
			return failure.Settingf("timestamp_format", "timestamp_format cannot be %q%s",
				given, suggest.Hint(given, slices.Sorted(maps.Keys(epochUnits))))
		}
		f.cells.TimestampPattern, err = compilePattern(given)
		if err != nil {
			return failure.Settingf("timestamp_format",
				"%w; give a pattern such as dd/MM/yyyy HH:mm, or epoch_seconds, epoch_millis or epoch_micros", err)
		}
	}
	f.cells.DatePattern, err = compilePattern(f.settings.DateFormat)
	if err != nil {
		return failure.Settingf("date_format", "%w; give a pattern such as dd/MM/yyyy", err)
	}
	return nil
}

func compilePattern(text string) (*datetime.Pattern, error) {
	if text == "" {
		return nil, nil
	}
	pattern, err := datetime.CompilePattern(text)
	if err != nil {
		return nil, err
	}
	return pattern, pattern.CheckParsable()
}

// rejectEarlyEvents rejects the rows whose event time looks like a count of a larger unit than timestamp_format
// says. The opposite mistake lands far in the future, where the watermark rejects it.
func (d *Decoder) rejectEarlyEvents() {
	const year1971 = 365 * datetime.MicrosPerDay
	f := d.batch.format
	unit, at := f.cells.EpochUnit, schema.Index(d.batch.data, f.settings.EventTime)
	if unit == 0 || unit == time.Second || at < 0 || d.data[at].Type.Kind != schema.Timestamp {
		return
	}
	times := d.data[at]
	if times.Len == 0 || slices.Min(times.Ints) >= year1971 {
		return
	}
	d.block.Reject(func(row int) error {
		count := times.Ints[row] / unit.Microseconds()
		likelier := cell.LikelierUnit(count, unit)
		if likelier == 0 || times.IsNull(row) {
			return nil
		}
		name, key := "seconds", "epoch_seconds"
		if likelier == time.Millisecond {
			name, key = "milliseconds", "epoch_millis"
		}
		return fmt.Errorf("the event time %s is %s; it looks like %s read as %s (%s): "+
			"set source.timestamp_format to %s",
			f.settings.EventTime, formatTime(times.Ints[row]), name, f.settings.TimestampFormat,
			formatTime(count*likelier.Microseconds()), key)
	})
}

func formatTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

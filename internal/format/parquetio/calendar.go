package parquetio

import (
	"cmp"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// Spark 2, and later ones in their LEGACY mode, store days before the Gregorian
// reform as Julian ones, and times before 1900 without their zone's history.
const (
	firstGregorianDay = -141427
	firstZonedTime    = -25567 * datetime.MicrosPerDay
)

// legacyZone returns the writer's time zone if a column is in the legacy calendar, and otherwise nil.
func (f *File) legacyZone(element *format.SchemaElement, kind schema.Kind) *time.Location {
	if kind != schema.Date && kind != schema.Timestamp {
		return nil
	}
	flag, correctedIn := "org.apache.spark.legacyDateTime", "3.0.0"
	if element.Type.V == format.Int96 {
		flag, correctedIn = "org.apache.spark.legacyINT96", "3.1.0"
	}
	version, isSparks := f.footer.property("org.apache.spark.version")
	_, isFlagged := f.footer.property(flag)
	if !isSparks || !isFlagged && version >= correctedIn {
		return nil
	}
	name, _ := f.footer.property("org.apache.spark.timeZone")
	zone, _ := datetime.LookupZone([]byte(name))
	return cmp.Or(zone, time.UTC)
}

// rebase changes legacy dates or timestamps so that they read as their writer saw them.
func rebase(values []int64, kind schema.Kind, zone *time.Location) {
	for i, value := range values {
		if kind == schema.Date {
			values[i] = rebaseDay(value)
		} else if value < firstZonedTime {
			local := value + standardOffset(zone)
			day := datetime.FloorDiv(local, datetime.MicrosPerDay)
			values[i] = datetime.FromLocal(local+(rebaseDay(day)-day)*datetime.MicrosPerDay, zone)
		}
	}
}

func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	// Counted from March, a Julian year ends with its leap day, and every four years are alike.
	const marchOfYearZero, fourYears = -719470, 4*365 + 1
	year := datetime.FloorDiv(4*(day-marchOfYearZero)+3, fourYears)
	sinceMarch := day - marchOfYearZero - datetime.FloorDiv(year*fourYears, 4)
	return time.Date(int(year), time.March, 1+int(sinceMarch), 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60)
}

// standardOffset is the zone's present offset outside summer time, which Java's old calendar applies to all of history.
func standardOffset(zone *time.Location) int64 {
	const january, july = 20089 * datetime.MicrosPerDay, 20270 * datetime.MicrosPerDay // Of 2025.
	return min(datetime.Offset(january, zone), datetime.Offset(july, zone))
}

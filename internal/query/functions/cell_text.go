package functions

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// CSV and XML hold a plain value as the same text.

// printer returns the form for times that the options ask for.
func (o *formatOptions) printer() (render.JSON, error) {
	form := render.SparkJSON(o.zone)
	form.Timestamp = cmp.Or(o.timestamp, form.Timestamp)
	form.TimestampNTZ = cmp.Or(o.ntz, form.TimestampNTZ)
	form.Date = cmp.Or(o.date, form.Date)
	return form, cmp.Or(form.Timestamp.CheckPrintable(), form.TimestampNTZ.CheckPrintable(), form.Date.CheckPrintable())
}

func appendCellText(dst []byte, form *render.JSON, v *column.Vector, row int) []byte {
	switch v.Type.Kind {
	case schema.Date:
		return form.Date.AppendDate(dst, v.Ints[row])
	case schema.Timestamp:
		return form.Timestamp.Append(dst, v.Ints[row], form.Zone)
	case schema.TimestampNTZ:
		return form.TimestampNTZ.Append(dst, v.Ints[row], time.UTC)
	case schema.Decimal:
		return decimal.AppendScientific(dst, v.Decimals[row], v.Type.Scale)
	case schema.Binary:
		return fmt.Appendf(dst, "[% X]", v.BytesAt(row))
	default:
		return render.AppendText(dst, v, row, form.Zone)
	}
}

// firstFitting returns the first of the kinds as which a cell can be read, or else STRING.
func (r *csvReader) firstFitting(cell []byte, kinds ...schema.Kind) schema.Type {
	r.cell = cell
	fits := func(kind schema.Kind) bool {
		_, isTimeOfDay := datetime.ParseTimeOfDay(cell, 0, r.zone)
		switch {
		case kind == schema.Date && r.date == nil:
			_, err := time.Parse(time.DateOnly, string(cell))
			return err == nil
		case kind == schema.Timestamp && r.timestamp == nil && isTimeOfDay:
			return true
		default:
			return r.appendCell(column.New(schema.Of(kind)))
		}
	}
	if at := slices.IndexFunc(kinds, fits); at >= 0 {
		return schema.Of(kinds[at])
	}
	return stringType
}

func parseSwitch(name, value string) (bool, error) {
	isOn, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%s is true or false, not %q", name, value)
	}
	return isOn, nil
}

package state

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// A state file of format 1 is an Arrow stream with a row for each entry: its key, its number, its expiry and the
// step's columns. An entry replaces any of the same key and number in an older file.

// ReadFormat1 adds a file's entries that are open at the watermark, whatever the budget says, as the release that
// wrote them held them all. Read the newest file first, and then call the part's Resume, which saves them anew.
func (t *Table) ReadFormat1(from io.Reader, watermark int64) error {
	t.isFormat1 = true
	stream, err := ipc.NewReader(from)
	if err != nil {
		return err
	}
	defer stream.Release()
	text, _ := stream.Schema().Metadata().GetValue("place")
	arrivals, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return fmt.Errorf("a state file lacks its count of rows: %w", err)
	}
	t.raiseArrivals(arrivals)
	for stream.Next() {
		rows, err := t.format1Rows(stream.RecordBatch())
		if err != nil {
			return err
		}
		if err := t.store.Load(rows, watermark); err != nil {
			return err
		}
	}
	return stream.Err()
}

func (t *Table) format1Rows(record arrow.RecordBatch) (*Rows, error) {
	const ownColumnsFrom = 3
	long, wanted := schema.Of(schema.Long), t.Columns
	if t.Format1Columns != nil {
		wanted = t.Format1Columns
	}
	stored := &Rows{
		Keys:   column.FromArrow(schema.Of(schema.Binary), record.Column(0)),
		Starts: column.FromArrow(long, record.Column(1)), Expiries: column.FromArrow(long, record.Column(2)),
	}
	var fields []schema.Field
	for i := ownColumnsFrom; i < int(record.NumCols()); i++ {
		field := schema.Field{Name: record.ColumnName(i)}
		// Arrow's types do not tell all of Spark's apart.
		if same := slices.IndexFunc(wanted, func(c Column) bool { return c.Name == field.Name }); same >= 0 {
			field.Type = wanted[same].Type
		} else if t.isRenamed(field.Name) {
			var err error
			if field.Type, err = schema.TypeFromArrow(record.Column(i).DataType()); err != nil {
				return nil, err
			}
		} else {
			continue
		}
		fields = append(fields, field)
		stored.Columns = append(stored.Columns, column.FromArrow(field.Type, record.Column(i)))
	}
	rows := t.fit(stored, fields, wanted)
	rows.IsFormat1 = true
	return rows, nil
}

func (t *Table) isRenamed(stored string) bool {
	for _, name := range t.Fit.Renamed {
		if name == stored {
			return true
		}
	}
	return false
}

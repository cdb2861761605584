package state

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Table is a Store as a checkpoint sees it.
type Table struct {
	Store
	// Suffix follows the step's id in the name of the table's files. A step's first table may have none.
	Suffix   string
	Columns  []Column
	KeyTypes []schema.Type
	// Fit says how the stored files differ from what Save writes.
	Fit plan.Fit
	// Arrivals counts, for each shard, the rows that have come, so that their order outlasts a restart.
	Arrivals []int64
}

// Column is one of a step's own columns in its files.
type Column struct {
	schema.Field
	// Widen takes what was stored before a type was widened. Nil means column.WidenNested.
	Widen func(*column.Vector) *column.Vector
}

var entryFields = []schema.Field{
	{Name: "key", Type: schema.Of(schema.Binary)},
	{Name: "start", Type: schema.Of(schema.Long)},
	{Name: "expiry", Type: schema.Of(schema.Long)},
}

const arrivalsKey = "place"

// Rows are entries on their way to or from a file.
type Rows struct {
	Keys, Starts, Expiries *column.Vector
	Columns                []*column.Vector
}

func rowsOf(columns []*column.Vector) Rows {
	return Rows{columns[0], columns[1], columns[2], columns[len(entryFields):]}
}

// Write saves what the batch changed, or everything. It returns the watermark that frees the last entry written.
func (t *Table) Write(to io.Writer, snapshot bool, watermark int64) (expiry int64, err error) {
	fields := slices.Clone(entryFields)
	for _, c := range t.Columns {
		fields = append(fields, c.Field)
	}
	arrivals := slices.Max(append([]int64{0}, t.Arrivals...))
	metadata := arrow.NewMetadata([]string{arrivalsKey}, []string{strconv.FormatInt(arrivals, 10)})
	w := &Writer{
		schema: arrow.NewSchema(schema.ToArrow(fields).Fields(), &metadata),
		all:    column.NewAll(fields), expiry: Beginning,
	}
	w.Rows, w.stream = rowsOf(w.all), ipc.NewWriter(to, ipc.WithSchema(w.schema))
	if err := t.Save(w, snapshot, watermark); err != nil {
		return 0, err
	}
	return w.expiry, errors.Join(w.flush(), w.stream.Close())
}

// Writer takes a Store's entries.
type Writer struct {
	Rows
	schema *arrow.Schema
	all    []*column.Vector
	stream *ipc.Writer
	expiry int64
}

// Add begins an entry. The caller appends to its Columns.
func (w *Writer) Add(key []byte, start, expiry int64) {
	w.Keys.AppendBytes(key)
	w.Starts.AppendInt(start)
	w.Expiries.AppendInt(expiry)
	w.NeededUntil(expiry)
}

// NeededUntil keeps the file until a watermark, whatever its entries say.
func (w *Writer) NeededUntil(expiry int64) { w.expiry = max(w.expiry, expiry) }

// FlushIfFull is for whenever all entries are whole.
func (w *Writer) FlushIfFull() error {
	const rows, bytes = 4096, 16 << 20
	if w.Keys.Len < rows && column.SizeOf(w.all) < bytes {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if w.Keys.Len == 0 {
		return nil
	}
	defer column.ResetAll(w.all)
	if err := CheckSizes(w.all); err != nil {
		return err
	}
	return w.stream.Write(column.ToRecord(w.schema, w.all, w.Keys.Len))
}

// Read adds a file's entries that are open at the watermark. Read the newest file first.
func (t *Table) Read(from io.Reader, watermark int64) error {
	stream, err := ipc.NewReader(from)
	if err != nil {
		return err
	}
	defer stream.Release()
	if err := t.readArrivals(stream.Schema().Metadata()); err != nil {
		return err
	}
	for stream.Next() {
		record := stream.RecordBatch()
		var columns []*column.Vector
		for i, field := range entryFields {
			columns = append(columns, column.FromArrow(field.Type, record.Column(i)))
		}
		columns[0] = t.fitKeys(columns[0])
		for _, c := range t.Columns {
			fitted, err := t.fitColumn(c, record)
			if err != nil {
				return err
			}
			columns = append(columns, fitted)
		}
		rows := rowsOf(columns)
		if err := t.Load(&rows, watermark); err != nil {
			return err
		}
	}
	return stream.Err()
}

func (t *Table) readArrivals(metadata arrow.Metadata) error {
	text, _ := metadata.GetValue(arrivalsKey)
	arrivals, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return fmt.Errorf("a state file lacks its count of rows: %w", err)
	}
	for shard := range t.Arrivals {
		t.Arrivals[shard] = max(t.Arrivals[shard], arrivals)
	}
	return nil
}

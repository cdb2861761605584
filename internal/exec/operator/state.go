package operator

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// State is one step's keyed state, as a checkpoint sees it.
//
// A state file is an Arrow stream with a row for each entry: its key as
// column.AppendKey writes it, the start of its pane or session, the watermark
// that frees it, and a column for each aggregate, named by what it means.
// An entry replaces any of the same key and time in an older file.
type State struct {
	// Name is "aggregate" or "dedupe".
	Name   string
	engine *Engine
	store  store
	// aggregates are the columns after the first three.
	aggregates []schema.Field
	// place counts the rows that were aggregated, for first and last. It is nil for dedupe.
	place *places
}

// store is keyed state. Entries that the watermark has closed count as gone.
type store interface {
	count(watermark int64) Counts
	save(w *stateWriter, snapshot bool, watermark int64) error
	// load adds the rows that it does not have.
	load(rows *stateRows, watermark int64) error
	end(watermark int64)
}

// Counts are the entries that stay after a batch, and those of them that it changed.
type Counts struct{ Held, Changed, Removed, Bytes int64 }

// States returns the plan's states, in the order that rows meet them.
func (e *Engine) States() (states []*State) {
	if e.dedupe != nil {
		states = append(states, &State{Name: "dedupe", engine: e, store: e.dedupe})
	}
	if g := e.grouping; g != nil {
		state := &State{Name: "aggregate", engine: e, store: g.store, place: &g.places}
		for i, meaning := range e.options.Meaning.Aggregates {
			state.aggregates = append(state.aggregates, schema.Field{Name: meaning.Call + " " + meaning.State, Type: g.step.Calls[i].StateType()})
		}
		states = append(states, state)
	}
	return states
}

// Count is for after the batch's last block.
func (s *State) Count() Counts {
	batch := &s.engine.batch
	counts := s.store.count(batch.Watermark)
	if batch.Watermark > batch.Previous {
		counts.Removed = s.store.count(batch.Previous).Held - counts.Held
	}
	return counts
}

var entryFields = []schema.Field{
	{Name: "key", Type: schema.Of(schema.Binary)},
	{Name: "start", Type: schema.Of(schema.Long)},
	{Name: "expiry", Type: schema.Of(schema.Long)},
}

const placeKey = "place"

// stateRows are entries on their way to or from a file.
type stateRows struct {
	keys, starts, expiries *column.Vector
	aggregates             []*column.Vector
}

func rowsOf(columns []*column.Vector) stateRows {
	return stateRows{columns[0], columns[1], columns[2], columns[len(entryFields):]}
}

// Save writes what the batch changed, or everything. It returns the watermark that frees the last entry written.
func (s *State) Save(to io.Writer, snapshot bool) (expiry int64, err error) {
	fields := slices.Concat(entryFields, s.aggregates)
	metadata := arrow.NewMetadata([]string{placeKey}, []string{strconv.FormatInt(s.place.highest(), 10)})
	w := &stateWriter{schema: arrow.NewSchema(schema.ToArrow(fields).Fields(), &metadata), columns: column.NewAll(fields), expiry: Beginning}
	w.stateRows, w.stream = rowsOf(w.columns), ipc.NewWriter(to, ipc.WithSchema(w.schema))
	if err := s.store.save(w, snapshot, s.engine.batch.Watermark); err != nil {
		return 0, err
	}
	return w.expiry, errors.Join(w.flush(), w.stream.Close())
}

type stateWriter struct {
	stateRows
	schema  *arrow.Schema
	columns []*column.Vector
	stream  *ipc.Writer
	expiry  int64
}

// add begins an entry. The caller appends its aggregates.
func (w *stateWriter) add(key []byte, start, expiry int64) {
	w.keys.AppendBytes(key)
	w.starts.AppendInt(start)
	w.expiries.AppendInt(expiry)
	w.expiry = max(w.expiry, expiry)
}

func (w *stateWriter) flushIfFull() error {
	if w.keys.Len < chunkRows {
		return nil
	}
	return w.flush()
}

func (w *stateWriter) flush() error {
	if w.keys.Len == 0 {
		return nil
	}
	defer column.ResetAll(w.columns)
	return w.stream.Write(column.ToRecord(w.schema, w.columns, w.keys.Len))
}

// Load adds a file's entries that are open at the watermark. Load the newest file first.
func (s *State) Load(from io.Reader, watermark int64) error {
	stream, err := ipc.NewReader(from)
	if err != nil {
		return err
	}
	defer stream.Release()
	stored := stream.Schema()
	place, _ := stored.Metadata().GetValue(placeKey)
	highest, err := strconv.ParseInt(place, 10, 64)
	if err != nil {
		return fmt.Errorf("a state file lacks its count of rows: %w", err)
	}
	s.place.raise(highest)
	fields := slices.Concat(entryFields, s.aggregates)
	columns := make([]*column.Vector, len(fields))
	for stream.Next() {
		record := stream.RecordBatch()
		for i, field := range fields {
			at := slices.IndexFunc(stored.Fields(), func(f arrow.Field) bool { return f.Name == field.Name })
			if at >= 0 {
				columns[i] = column.FromArrow(field.Type, record.Column(at))
				continue
			}
			// The aggregate was added since, and is unknown for these groups.
			columns[i] = column.New(field.Type)
			columns[i].AppendNulls(int(record.NumRows()))
		}
		rows := rowsOf(columns)
		if err := s.store.load(&rows, watermark); err != nil {
			return err
		}
	}
	return stream.Err()
}

// places holds, for each shard, the place in the source of the next row.
type places []int64

func (p *places) highest() int64 {
	if p == nil {
		return 0
	}
	return slices.Max(*p)
}

func (p *places) raise(to int64) {
	for i := 0; p != nil && i < len(*p); i++ {
		(*p)[i] = max((*p)[i], to)
	}
}

// Package debezium reads Debezium's change events, as JSON with or without Kafka Connect's schema.
//
// A Reader takes an event apart (envelope.go), and has the row in it decoded straight into columns (rows.go).
// How decimals and times are encoded follows from the event's schema (connect.go), or else from the job's
// settings (decimals.go, times.go). Avro arrives here as JSON with a schema.
package debezium

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Table is what a job says of the table whose changes it reads.
type Table struct {
	// Columns are the row's, and Key those of them that identify it.
	Columns, Key []schema.Field
	Cells        cell.Options
	// OnAssumedScale is called when a decimal takes its scale from its column.
	OnAssumedScale func()

	decimalHandling string
	timeUnits       map[string]time.Duration
	placeholder     placeholder
}

// NewTable checks the changes section against the columns.
func NewTable(columns []schema.Field, changes *spec.Changes, cells cell.Options) (*Table, error) {
	cells.AlsoISO, cells.Typed = true, true
	t := &Table{
		Columns: columns, Cells: cells, OnAssumedScale: func() {}, decimalHandling: changes.DecimalHandling,
		timeUnits:   map[string]time.Duration{},
		placeholder: newPlaceholder(cmp.Or(changes.UnavailableValue, usualPlaceholder)),
	}
	for _, name := range changes.Key {
		at := schema.Index(columns, name)
		if at < 0 {
			return nil, failure.Settingf("changes.key", "the row has no column %s%s", name,
				suggest.Hint(name, schema.Names(columns)))
		}
		t.Key = append(t.Key, schema.Field{Name: columns[at].Name, Type: columns[at].Type})
	}
	for _, name := range slices.Sorted(maps.Keys(changes.TimeUnits)) {
		at := schema.Index(columns, name)
		if at < 0 || !columns[at].Type.Contains(schema.Timestamp) && !columns[at].Type.Contains(schema.TimestampNTZ) {
			return nil, failure.Settingf("changes.time_units."+name,
				"the row has no timestamp column %s; correct the name, or remove the entry", name)
		}
		t.timeUnits[columns[at].Name] = unitsByName[changes.TimeUnits[name]]
	}
	return t, nil
}

// Metadata returns the columns that describe a change.
func (t *Table) Metadata() []schema.Field {
	text := schema.Of(schema.String)
	return []schema.Field{
		{Name: spec.ChangeType, Type: text},
		{Name: spec.ChangePosition, Type: schema.Of(schema.Binary)},
		{Name: spec.ChangeTime, Type: schema.Of(schema.Timestamp)},
		{Name: spec.ChangeUnchanged, Type: schema.ArrayOf(text)},
		{Name: spec.ChangeOldKey, Type: schema.StructOf(t.Key...)},
	}
}

// Reader fills one worker's columns.
type Reader struct {
	table    *Table
	wanted   []schema.Field
	data     []*column.Vector
	metadata metadata
	// rows counts those in the columns.
	rows int

	envelope envelope
	layouts  layouts
	// key holds one row: the key in the last event's before, or in a message's key or header.
	key []*column.Vector
	// keyAt has the place among wanted of each of the key's columns, or -1.
	keyAt []int
}

// NewReader returns a reader into data, which follows wanted, and into those of Metadata that are given by name.
func (t *Table) NewReader(wanted []schema.Field, data []*column.Vector, named map[string]*column.Vector) *Reader {
	r := &Reader{table: t, wanted: wanted, data: data, metadata: newMetadata(named), key: column.NewAll(t.Key)}
	for _, field := range t.Key {
		r.keyAt = append(r.keyAt, schema.Index(wanted, field.Name))
	}
	r.layouts = newLayouts(t, wanted)
	r.envelope.init(r)
	return r
}

// Reset must follow the emptying of the columns.
func (r *Reader) Reset() { r.rows = 0 }

// Outcome says what an event was.
type Outcome int

// The outcomes. Each gives one row, unless it says otherwise.
const (
	// NoChange gives no row. It is a heartbeat, a transaction's marker or the like.
	NoChange Outcome = iota
	// Null gives no row. It is a tombstone, written as JSON.
	Null
	Upsert
	Delete
	Truncate
	// Move gives two rows: an upsert, and a delete of the key that the row had before.
	Move
)

// Append adds the rows of an event. After an error the columns are as they were.
func (r *Reader) Append(event []byte) (Outcome, error) {
	outcome, err := r.append(event)
	if err != nil {
		truncate(r.data, r.rows)
	}
	return outcome, err
}

func (r *Reader) append(event []byte) (Outcome, error) {
	e := &r.envelope
	isNull, err := e.read(event)
	if err != nil || isNull {
		return Null, err
	}
	switch op := e.operation(); string(op) {
	case "c", "r", "u":
		return r.upsert(op[0])
	case "d":
		return Delete, r.delete()
	case "t":
		truncate(r.data, r.rows)
		r.fillWithNulls()
		r.closeRow(spec.Truncated)
		return Truncate, nil
	case "m":
		truncate(r.data, r.rows)
		return NoChange, nil
	case "":
		return NoChange, e.checkNoChange()
	default:
		return NoChange, fmt.Errorf("the change has the unknown op %s; Debezium's are c, r, u, d, t and m",
			cell.Quote(op))
	}
}

func (r *Reader) upsert(op byte) (Outcome, error) {
	e := &r.envelope
	if e.after == nil {
		return Upsert, errors.New("the change has no row in after; have the connector send whole events, " +
			"with no transformation that drops fields")
	}
	if e.afterFault != nil {
		return Upsert, e.afterFault
	}
	if err := r.clearPlaceholders(); err != nil {
		return Upsert, err
	}
	hasMoved := op == 'u' && e.hasBefore && e.beforeFault == nil && r.hasOtherKey()
	if op == 'r' {
		r.closeRow(spec.Snapshotted)
	} else {
		r.closeRow(spec.Upserted)
	}
	if !hasMoved {
		return Upsert, nil
	}
	r.metadata.setOldKey(r.key, r.table.Key)
	r.appendKey(spec.Deleted)
	r.MarkMoved()
	return Move, nil
}

// hasOtherKey reports whether key is whole, and differs from that of the row being added.
func (r *Reader) hasOtherKey() bool {
	differs := false
	for i, at := range r.keyAt {
		if at < 0 || r.key[i].IsNull(0) || r.data[at].IsNull(r.rows) {
			return false
		}
		differs = differs || column.Compare(r.key[i], 0, r.data[at], r.rows) != 0
	}
	return differs && !r.hasPlaceholderKey()
}

func (r *Reader) hasPlaceholderKey() bool {
	return slices.ContainsFunc(r.key, func(v *column.Vector) bool { return r.table.placeholder.isAt(v, 0) })
}

func (r *Reader) delete() error {
	switch e := &r.envelope; {
	case !e.hasBefore:
		return errors.New("the delete has no key in before; give the table a primary key or, " +
			"in Postgres, a REPLICA IDENTITY that covers changes.key")
	case e.beforeFault != nil:
		return e.beforeFault
	case r.hasPlaceholderKey():
		return errUnavailableKey
	}
	truncate(r.data, r.rows)
	r.appendKey(spec.Deleted)
	return nil
}

// AppendTombstone adds the row for a message that has only a key.
func (r *Reader) AppendTombstone(key []byte) error {
	if err := r.readKey(key); err != nil {
		return fmt.Errorf("the tombstone's key cannot be read: %w; have the connector write keys as it writes "+
			"values or, if the topic is not compacted, set changes.tombstones: ignore", err)
	}
	r.envelope.forget()
	r.appendKey(spec.Tombstoned)
	return nil
}

// SetOldKey gives the last upsert the key that its row had before, if that can be read.
func (r *Reader) SetOldKey(key []byte) {
	if r.readKey(key) == nil {
		r.metadata.setOldKey(r.key, r.table.Key)
	}
}

// MarkMoved says of the last delete that its row goes on under another key.
func (r *Reader) MarkMoved() { r.metadata.setOldKey(r.key, r.table.Key) }

// appendKey adds a row that has nothing but key.
func (r *Reader) appendKey(changeType string) {
	for i, at := range r.keyAt {
		if at >= 0 {
			r.data[at].AppendRow(column.Narrow(r.key[i], r.data[at].Type), 0)
		}
	}
	r.fillWithNulls()
	r.closeRow(changeType)
}

func (r *Reader) fillWithNulls() {
	for _, v := range r.data {
		if v.Len == r.rows {
			v.AppendNull()
		}
	}
}

func (r *Reader) closeRow(changeType string) {
	r.metadata.append(changeType, &r.envelope)
	r.rows++
}

// Row returns the scanner of the last upsert's row, and text that starts with that row.
func (r *Reader) Row() (rows *jsonscan.Scanner, text []byte) {
	return r.envelope.layout.rows, r.envelope.after
}

func truncate(columns []*column.Vector, rows int) {
	for _, v := range columns {
		v.Truncate(rows)
	}
}

func isNull(value []byte) bool { return string(bytes.TrimSpace(value)) == "null" }

package decode

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/debezium"
	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// These headers are on the delete and the create that give a row a new primary key.
const (
	newKeyHeader = "__debezium.newkey"
	oldKeyHeader = "__debezium.oldkey"
)

// IsDebezium reports whether the records are Debezium's events, and the columns those of the rows in them.
func (f *Format) IsDebezium() bool { return f.settings.Changes.HasFormat(spec.DebeziumChanges) }

func (f *Format) checkDebezium() error {
	if f.IsDebezium() && f.Name != JSON && f.Name != Avro {
		return failure.Settingf("changes.format", "Debezium's events are read as json or avro, not as %s; "+
			"set the source's format", f.Name)
	}
	return nil
}

// ColumnsOfAvro returns those of records with the given schema.
func (f *Format) ColumnsOfAvro(written *avro.Schema) ([]schema.Field, error) {
	if !f.IsDebezium() {
		return written.Fields(), nil
	}
	fields, err := debezium.ColumnsOf(written.ConnectSchema())
	if err != nil {
		return nil, failure.Settingf("changes.format", "the Avro schema %s gives no columns: %w", written.Name(), err)
	}
	return fields, nil
}

// openDebezium returns the metadata that changes add.
func (f *Format) openDebezium() (metadata []schema.Field, err error) {
	f.debezium, err = debezium.NewTable(f.declared, f.settings.Changes, f.cells)
	if err != nil {
		return nil, err
	}
	for _, field := range f.debezium.Metadata() {
		if schema.Index(f.declared, field.Name) >= 0 {
			return nil, failure.Settingf("schema", "a source with changes keeps the name %s for itself; "+
				"leave that column out of schema", field.Name)
		}
	}
	f.debezium.OnAssumedScale = sync.OnceFunc(func() {
		f.log.Warn("a decimal came without its scale, and takes that of its column in schema, which must be the " +
			"database's; set changes.decimal_handling: precise to confirm that")
	})
	return f.debezium.Metadata(), nil
}

// openChanges takes the columns that describe changes out of those that the source fills.
func (d *Decoder) openChanges() {
	table, own, others := d.batch.format.debezium, map[string]*column.Vector{}, d.metadata[:0]
	for _, i := range d.metadata {
		if name := d.batch.wanted[i].Name; schema.Index(table.Metadata(), name) >= 0 {
			own[name] = d.block.Columns[i]
		} else {
			others = append(others, i)
		}
	}
	d.metadata, d.changes = others, table.NewReader(d.batch.data, d.data, own)
}

// FirstTruncate returns the first record of the last block that truncates its table.
func (d *Decoder) FirstTruncate() (record int, found bool) { return d.truncate - 1, d.truncate > 0 }

// decodeChanges is Decode for Debezium's events.
func (d *Decoder) decodeChanges(ctx context.Context, records [][]byte) (*source.Block, error) {
	block := d.reset(len(records))
	d.changes.Reset()
	d.truncate, d.upserts = 0, 0
	previous := debezium.NoChange
	for i, record := range records {
		outcome, err := d.appendChange(ctx, i, record, previous == debezium.Delete)
		previous = outcome
		if registry.IsFailure(err) {
			return nil, err
		}
		if err != nil {
			detail := err.Error() + d.batch.format.hint(record, err)
			block.Malformed = append(block.Malformed, source.Malformed{Record: i, Detail: detail})
			previous = debezium.NoChange
		}
	}
	d.fillFromFolders()
	if d.upserts > 0 && d.batch.survey.isOpen() {
		d.batch.survey.addRows(d.data, d.upserts)
	}
	return block, nil
}

func (d *Decoder) appendChange(
	ctx context.Context, index int, record []byte, afterDelete bool,
) (debezium.Outcome, error) {
	outcome, err := d.readEvent(ctx, index, record)
	if err != nil {
		return outcome, err
	}
	switch outcome {
	case debezium.NoChange:
		d.block.Tombstones++
		return outcome, nil
	case debezium.Null:
		return outcome, d.appendTombstone(ctx, index, afterDelete)
	case debezium.Truncate:
		if d.truncate == 0 {
			d.truncate = index + 1
		}
	case debezium.Upsert, debezium.Move:
		d.closeChange(index, record, true)
		d.sampleRow()
		if outcome == debezium.Upsert {
			return outcome, d.readOldKey(ctx, index)
		}
	case debezium.Delete:
		if d.messages != nil && d.messages.Header(index, newKeyHeader) != nil {
			d.changes.MarkMoved()
		}
	}
	d.closeChange(index, record, false)
	return outcome, nil
}

func (d *Decoder) readEvent(ctx context.Context, index int, record []byte) (debezium.Outcome, error) {
	if len(record) == 0 {
		return debezium.Null, nil
	}
	if len(record) > MaxRecord {
		return debezium.NoChange, ErrTooLarge
	}
	text, err := d.text(ctx, index, record)
	if err != nil {
		return debezium.NoChange, err
	}
	return d.changes.Append(text)
}

// appendTombstone gives no row for one that has no key, or that only repeats the delete before it.
func (d *Decoder) appendTombstone(ctx context.Context, index int, afterDelete bool) error {
	var key []byte
	if d.messages != nil && d.batch.format.settings.Changes.Tombstones != "ignore" {
		key = d.messages.Key(index)
	}
	if key == nil || afterDelete && bytes.Equal(key, d.messages.Key(index-1)) {
		d.block.Tombstones++
		return nil
	}
	text, err := d.keyText(ctx, key, d.messages.Header(index, registry.KeyHeader))
	if err != nil {
		return fmt.Errorf("the tombstone's key cannot be read: %w", err)
	}
	if err := d.changes.AppendTombstone(text); err != nil {
		return err
	}
	d.closeChange(index, nil, false)
	return nil
}

// readOldKey fails only if the registry cannot be asked.
func (d *Decoder) readOldKey(ctx context.Context, index int) error {
	if d.messages == nil {
		return nil
	}
	key := d.messages.Header(index, oldKeyHeader)
	if key == nil {
		return nil
	}
	text, err := d.keyText(ctx, key, nil)
	if err == nil {
		d.changes.SetOldKey(text)
	} else if registry.IsFailure(err) {
		return err
	}
	return nil
}

// keyText returns a key as JSON. Keys may be JSON even where values are Avro.
func (d *Decoder) keyText(ctx context.Context, key, schemaHeader []byte) ([]byte, error) {
	schemas := d.batch.format.registry
	if schemas == nil || schemaHeader == nil && !registry.IsFramed(key) {
		return key, nil
	}
	return schemas.AppendJSON(ctx, nil, registry.Record{Topic: d.topic, IsKey: true, Header: schemaHeader, Value: key})
}

// closeChange completes the row that the reader of changes has added.
func (d *Decoder) closeChange(index int, record []byte, isUpsert bool) {
	d.block.Records = append(d.block.Records, int32(index))
	if d.value != nil {
		appendNullable(d.value, record)
	}
	if d.rescued == nil {
		return
	}
	var rescued []byte
	if isUpsert {
		rows, _ := d.changes.Row()
		rescued = rows.AppendUndeclared(nil)
	}
	if len(rescued) == 0 {
		rescued = nil
	}
	appendNullable(d.rescued, rescued)
}

func appendNullable(v *column.Vector, value []byte) {
	if value == nil {
		v.AppendNull()
	} else {
		v.AppendBytes(value)
	}
}

// sampleRow looks at the names in a block's first upsert.
func (d *Decoder) sampleRow() {
	d.upserts++
	if d.upserts > 1 {
		return
	}
	rows, text := d.changes.Row()
	if d.batch.survey.isOpen() {
		d.batch.survey.addNames(rows.Names())
	}
	d.sampler.names = rows.AppendUndeclaredNames(d.sampler.names[:0], text)
	d.block.Undeclared = d.sampler.names
}

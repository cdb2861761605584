package decode

import (
	"context"
	"fmt"
	"iter"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/debezium"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// MaxRecord is the size of the largest record that is decoded.
const MaxRecord = 64 << 20

// ErrTooLarge is the cause given for a record past MaxRecord.
var ErrTooLarge = fmt.Errorf("the record is larger than the limit of %d MB", MaxRecord>>20)

// Padding is the spare capacity after its records that lets a buffer be decoded in place.
const Padding = jsonscan.Padding + 1

// scanner is the part of decoding that depends on the format.
type scanner interface {
	// Append adds a record to columns that hold row rows, or leaves them as they were.
	Append(columns []*column.Vector, row int, record []byte) error
	// AppendUndeclared and Names describe the record last accepted.
	AppendUndeclared(dst []byte) []byte
	Names() []string
}

// Decoder decodes one worker's blocks.
type Decoder struct {
	batch   *Batch
	scanner scanner
	// runs is the scanner again, if records go to it just as they are.
	runs  *jsonscan.Scanner
	block source.Block
	// data are those of the block's columns that the scanner fills.
	data           []*column.Vector
	value, rescued *column.Vector
	// metadata are the places of the columns that only the source can fill.
	metadata   []int
	transcoded []byte
	folders    []Folder
	topic      string
	messages   Messages
	narrowed   []*Decoder
	sampler    sampler
	shortcuts  []shortcut

	// changes takes the scanner's place for Debezium's events. upserts counts those of the block,
	// and truncate is one more than its first record that truncates, or zero.
	changes           *debezium.Reader
	upserts, truncate int
}

// NewDecoder returns a decoder for one worker.
func (b *Batch) NewDecoder() *Decoder {
	d := &Decoder{batch: b, block: source.Block{Columns: column.NewAll(b.wanted)}}
	for i, field := range b.wanted {
		switch v := d.block.Columns[i]; {
		case schema.Index(b.data, field.Name) >= 0:
			d.data = append(d.data, v)
		case field.Name == valueColumn:
			d.value = v
		case field.Name == rescuedColumn:
			d.rescued = v
		default:
			d.metadata = append(d.metadata, i)
		}
	}
	switch f := b.format; {
	case f.debezium != nil:
		d.openChanges()
	case f.Name == CSV:
		d.scanner = csvscan.New(f.csv, b.data)
	case f.Name == Text, f.Name == Binary:
		d.scanner = b.newWholeScanner()
	default:
		json := jsonscan.New(f.declared, b.data, f.cells)
		d.scanner = json
		if f.registry == nil && f.message == nil && d.rescued == nil {
			d.runs = json
		}
	}
	return d
}

// Decode returns the block for records, where nil is a tombstone. The source
// then fills its Metadata. An error is never the fault of a record.
func (d *Decoder) Decode(ctx context.Context, records [][]byte) (*source.Block, error) {
	if d.changes != nil {
		return d.decodeChanges(ctx, records)
	}
	block := d.reset(len(records))
	surveying := d.batch.survey.isOpen()
	sampled := lastWithValue(records)
	for i := 0; i < len(records); i++ {
		needsNames := surveying && len(block.Records) < surveyedRecords
		if d.runs != nil && !needsNames {
			i = d.appendRun(records, i)
			if i == len(records) {
				break
			}
		}
		record := records[i]
		if record == nil && d.batch.format.Name != Binary {
			block.Tombstones++
			continue
		}
		if len(d.shortcuts) > 0 && !needsNames && i != sampled && d.appendFlat(i, record) {
			block.Records = append(block.Records, int32(i))
			continue
		}
		if err := d.append(ctx, i, record); err != nil {
			if registry.IsFailure(err) {
				return nil, err
			}
			detail := err.Error() + d.batch.format.hint(record, err)
			block.Malformed = append(block.Malformed, source.Malformed{Record: i, Detail: detail})
			continue
		}
		block.Records = append(block.Records, int32(i))
		d.learnShortcut(ctx, i, record)
		if needsNames {
			d.batch.survey.addNames(d.scanner.Names())
		}
	}
	d.fillFromFolders()
	d.rejectEarlyEvents()
	block.Undeclared = d.sampleUndeclared(records)
	if surveying {
		d.batch.survey.addRows(d.data, len(block.Records))
	}
	return block, nil
}

// Adopt returns the block for rows that were read as the columns that Batch.FromTyped
// gave, from input that has the given names.
func (d *Decoder) Adopt(columns []*column.Vector, rows int, names []string) *source.Block {
	block := d.reset(rows)
	for i, v := range d.data {
		v.AppendRange(columns[i], 0, rows)
	}
	for row := range rows {
		block.Records = append(block.Records, int32(row))
	}
	block.RejectNotText(d.batch.wanted)
	d.fillFromFolders()
	if d.batch.survey.isOpen() {
		d.batch.survey.addNames(names)
		d.batch.survey.addRows(d.data, len(block.Records))
	}
	return block
}

// Reject returns a block of one record that could not even be cut out of its input.
func (d *Decoder) Reject(cause error) *source.Block {
	block := d.reset(1)
	block.Malformed = append(block.Malformed, source.Malformed{Detail: cause.Error()})
	return block
}

func (d *Decoder) reset(records int) *source.Block {
	block := &d.block
	*block = source.Block{
		Columns: block.Columns, Read: records, Records: block.Records[:0], Malformed: block.Malformed[:0],
	}
	for _, v := range block.Columns {
		v.Reset()
	}
	return block
}

// appendRun takes the records from first on that the scanner can take together, and returns the next.
func (d *Decoder) appendRun(records [][]byte, first int) (next int) {
	rows := d.block.Records
	next = first + d.runs.AppendRun(d.data, len(rows), records[first:])
	for i := first; i < next; i++ {
		rows = append(rows, int32(i))
		if d.value != nil {
			d.value.AppendBytes(records[i])
		}
	}
	d.block.Records = rows
	return next
}

func (d *Decoder) append(ctx context.Context, index int, record []byte) error {
	if len(record) > MaxRecord {
		return ErrTooLarge
	}
	text, err := d.text(ctx, index, record)
	if err != nil {
		return err
	}
	if err := d.scanner.Append(d.data, len(d.block.Records), text); err != nil {
		return err
	}
	if d.rescued != nil {
		if err := d.rescue(); err != nil {
			return err
		}
	}
	if d.value != nil {
		appendNullable(d.value, record)
	}
	return nil
}

// rescue adds what the schema does not declare of the record just accepted.
func (d *Decoder) rescue() error {
	v := d.rescued
	before := len(v.Bytes)
	v.Bytes = d.scanner.AppendUndeclared(v.Bytes)
	switch added := v.Bytes[before:]; {
	case len(added) == 0:
		v.AppendNull()
	case utf8.Valid(added):
		v.CloseBytes()
	default:
		v.Bytes = v.Bytes[:before]
		for _, v := range d.data {
			v.Truncate(len(d.block.Records))
		}
		return fmt.Errorf("column %s: %w", rescuedColumn, cell.ErrNotUTF8)
	}
	return nil
}

// Metadata yields the columns of the block that only the source can fill, by name.
func (d *Decoder) Metadata() iter.Seq2[string, *column.Vector] {
	return func(yield func(string, *column.Vector) bool) {
		for _, i := range d.metadata {
			if !yield(d.batch.wanted[i].Name, d.block.Columns[i]) {
				return
			}
		}
	}
}

package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

type stager struct {
	*kafka
	file          *staged.Writer
	messages      messages
	hasTombstones bool
	// take is where finished messages go.
	take func(all messages, rows int) error
}

// Stage treats every mode but Immediate alike, since a topic can only grow.
func (k *kafka) Stage(ctx context.Context, mark sink.Mark, mode sink.Mode) (sink.Stager, error) {
	if k.encoder != nil {
		if err := k.encoder.Register(ctx); err != nil {
			return nil, err
		}
	}
	columns := messageColumns
	if k.isPlain() {
		columns = columns[:headersPart]
	}
	file, err := staged.Create(ctx, k.Staging, mark, columns)
	if err != nil {
		return nil, err
	}
	s := &stager{kafka: k, file: file, messages: column.NewAll(columns)}
	if mode == sink.Immediate {
		return k.newSender(ctx, s)
	}
	s.take = func(all messages, rows int) error { return file.Write(all, rows) }
	return s, nil
}

// isPlain reports whether the messages fit format 1, which older releases can publish.
func (k *kafka) isPlain() bool {
	return k.Settings.Format != "binary" && k.layout.headers == nil && k.layout.timestamp == nil
}

func (s *stager) Write(_ context.Context, record arrow.RecordBatch) error {
	return s.stage(record, s.appendValue)
}

func (s *stager) Delete(_ context.Context, record arrow.RecordBatch) error {
	if s.layout.key == nil {
		return errNoKeyToDelete
	}
	s.hasTombstones = true
	return s.stage(record, func(*column.Vector, int) error {
		s.messages[valuePart].AppendNull()
		return nil
	})
}

var errNoKeyToDelete = failure.Settingf("message_key",
	"a row that leaves the answer is sent as a tombstone, which needs a key; set message_key")

func (s *stager) stage(record arrow.RecordBatch, appendValue func(value *column.Vector, row int) error) error {
	columns := column.FromRecord(s.Columns, record)
	rows := int(record.NumRows())
	key := s.structOf(columns, s.layout.key)
	value := s.structOf(columns, s.layout.value)
	column.ResetAll(s.messages)
	for row := range rows {
		appendKey(s.messages[keyPart], key, row)
		err := appendValue(value, row)
		if err == nil && !s.isPlain() {
			err = errors.Join(s.appendHeaders(columns, row), s.appendTime(columns, row))
		}
		if err == nil {
			err = s.checkRules(columns, row)
		}
		if err != nil {
			return failure.Permanentf("a row cannot be written to topic %s: %w.\nNothing of this batch was written: "+
				"change the value or leave its row out in the query", s.Settings.Topic, err)
		}
	}
	return s.take(s.messages, rows)
}

func (s *stager) structOf(columns []*column.Vector, places []int) *column.Vector {
	return &column.Vector{
		Type: schema.StructOf(pick(s.Columns, places)...), Layout: column.StructLayout,
		Len: columns[0].Len, Children: pick(columns, places),
	}
}

// appendKey writes a single column as plain text or bytes, and several as a JSON object.
func appendKey(keys, key *column.Vector, row int) {
	switch columns := key.Children; {
	case len(columns) > 1:
		keys.Bytes = render.AppendJSONRow(keys.Bytes, key.Type.Fields, columns, row)
	case len(columns) == 0 || columns[0].IsNull(row):
		keys.AppendNull()
		return
	case columns[0].Type.Kind.IsNested():
		keys.Bytes = render.AppendJSON(keys.Bytes, columns[0], row)
	default:
		keys.Bytes = render.AppendText(keys.Bytes, columns[0], row, time.UTC)
	}
	keys.CloseBytes()
}

func (s *stager) appendValue(value *column.Vector, row int) (err error) {
	values := s.messages[valuePart]
	switch {
	case s.Settings.Format == "binary":
		values.AppendRow(value.Children[0], row)
		return nil
	case s.encoder != nil:
		if values.Bytes, err = s.encoder.Append(values.Bytes, value, row); err != nil {
			return err
		}
	default:
		values.Bytes = render.AppendJSONRow(values.Bytes, value.Type.Fields, value.Children, row)
	}
	values.CloseBytes()
	return nil
}

func (s *stager) appendHeaders(columns []*column.Vector, row int) error {
	headers := s.messages[headersPart]
	defer headers.CloseList()
	if s.layout.headers == nil || columns[s.layout.headers[0]].IsNull(row) {
		return nil
	}
	from, entries := columns[s.layout.headers[0]], headers.Children[0]
	parts := from.Children
	if from.Type.Kind == schema.Array {
		parts = parts[0].Children
	}
	for i, end := from.Span(row); i < end; i++ {
		if parts[0].IsNull(i) {
			return fmt.Errorf("a header in column %s has no key", s.nameOf(s.layout.headers[0]))
		}
		entries.Children[0].AppendRow(parts[0], i)
		entries.Children[1].AppendRow(parts[1], i)
		entries.CloseStruct()
	}
	return nil
}

func (s *stager) appendTime(columns []*column.Vector, row int) error {
	if s.layout.timestamp == nil || columns[s.layout.timestamp[0]].IsNull(row) {
		s.messages[millisPart].AppendNull()
		return nil
	}
	times := columns[s.layout.timestamp[0]]
	millis := datetime.FloorDiv(times.Ints[row], datetime.MicrosPerMilli)
	s.messages[millisPart].AppendInt(millis)
	if !s.rules.Load().takesTime(millis) {
		return fmt.Errorf("column %s holds %s, which is before 1970, or further from now than the topic's "+
			"message.timestamp.before.max.ms or message.timestamp.after.max.ms allow",
			s.nameOf(s.layout.timestamp[0]), render.AppendText(nil, times, row, s.Zone))
	}
	return nil
}

// checkRules looks at the message that was just made of a row.
func (s *stager) checkRules(columns []*column.Vector, row int) error {
	switch rules, size := s.rules.Load(), s.messages.size(row); {
	case size > rules.largestBatch:
		return fmt.Errorf("its largest column is %s, its message takes up to %d bytes, and the topic's "+
			"max.message.bytes is %d%s", s.nameOf(largest(columns, row)), size, rules.largestBatch, rules.doubt())
	case rules.needsKey && s.messages[keyPart].IsNull(row):
		return fmt.Errorf("it has a null in %s, and the topic is compacted, so every message needs a key",
			strings.Join(schema.Names(pick(s.Columns, s.layout.key)), ", "))
	}
	return nil
}

func (s *stager) nameOf(place int) string { return schema.QuoteName(s.Columns[place].Name) }

func largest(columns []*column.Vector, row int) (place int) {
	for i, v := range columns {
		if v.RangeSize(row, row+1) > columns[place].RangeSize(row, row+1) {
			place = i
		}
	}
	return place
}

func (s *stager) Finish(context.Context) (json.RawMessage, error) {
	file, err := s.file.Commit()
	if err != nil {
		return nil, err
	}
	if !s.isPlain() || s.hasTombstones {
		file.Version = staged.WholeMessages
	}
	return json.Marshal(file)
}

func (s *stager) Abort(ctx context.Context) { s.file.Abort(ctx) }

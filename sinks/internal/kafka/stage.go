package kafka

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks/internal/sink"
	"lakehouse.example/ingest/sinks/internal/staged"
)

// messageColumns are what is staged: finished messages, which the topic is known to take.
var messageColumns = []schema.Field{{Name: "key", Type: schema.Of(schema.Binary)}, {Name: "value", Type: schema.Of(schema.Binary)}}

// batchOverhead is more than Kafka adds to a lone message.
const batchOverhead = 128

type stager struct {
	*kafka
	file     *staged.Writer
	messages []*column.Vector
}

// Stage treats every mode alike, since a topic can only grow.
func (k *kafka) Stage(ctx context.Context, mark sink.Mark, _ sink.Mode) (sink.Stager, error) {
	file, err := staged.Create(ctx, k.Staging, mark, messageColumns)
	if err != nil {
		return nil, err
	}
	return &stager{kafka: k, file: file, messages: column.NewAll(messageColumns)}, nil
}

func (s *stager) Write(_ context.Context, record arrow.RecordBatch) error {
	columns, rows := column.FromRecord(s.Columns, record), int(record.NumRows())
	var keyFields []schema.Field
	var keyColumns []*column.Vector
	for _, place := range s.keyPlaces {
		keyFields, keyColumns = append(keyFields, s.Columns[place]), append(keyColumns, columns[place])
	}
	column.ResetAll(s.messages)
	keys, values, rules := s.messages[0], s.messages[1], s.rules.Load()
	for row := range rows {
		appendKey(keys, keyFields, keyColumns, row)
		values.Bytes = render.AppendJSONRow(values.Bytes, s.Columns, columns, row)
		values.CloseBytes()
		if size := len(keys.BytesAt(row)) + len(values.BytesAt(row)); size+batchOverhead > rules.largestBatch {
			return failure.Permanentf("a row, whose largest column is %s, makes a message of %d bytes, and topic %s takes %d with its headers.\n%s, "+
				"or raise the topic's max.message.bytes", s.largestColumn(columns, row), size, s.Settings.Topic, rules.largestBatch, undecided)
		} else if rules.needsKey && keys.IsNull(row) {
			return failure.Permanentf("a row has a null in %s, and topic %s is compacted, so every message needs a key.\n%s",
				strings.Join(s.Settings.MessageKey, ", "), s.Settings.Topic, undecided)
		}
	}
	return s.file.Write(s.messages, rows)
}

const undecided = "Nothing of this batch was written: change the value or leave its row out in the query"

// appendKey writes a single column as plain text or bytes, and several as a JSON object.
func appendKey(keys *column.Vector, fields []schema.Field, columns []*column.Vector, row int) {
	switch {
	case len(columns) > 1:
		keys.Bytes = render.AppendJSONRow(keys.Bytes, fields, columns, row)
	case len(columns) == 0 || columns[0].IsNull(row):
		keys.AppendNull()
		return
	case fields[0].Type.Kind.IsNested():
		keys.Bytes = render.AppendJSON(keys.Bytes, columns[0], row)
	default:
		keys.Bytes = render.AppendText(keys.Bytes, columns[0], row, time.UTC)
	}
	keys.CloseBytes()
}

func (s *stager) largestColumn(columns []*column.Vector, row int) string {
	largest := 0
	for i, v := range columns {
		if v.RangeSize(row, row+1) > columns[largest].RangeSize(row, row+1) {
			largest = i
		}
	}
	return schema.QuoteName(s.Columns[largest].Name)
}

func (s *stager) Finish(context.Context) (json.RawMessage, error) {
	file, err := s.file.Commit()
	if err != nil {
		return nil, err
	}
	return json.Marshal(file)
}

func (s *stager) Abort(ctx context.Context) { s.file.Abort(ctx) }

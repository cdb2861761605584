package kafka

import (
	"context"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

// Redecode implements source.Redecoder.
func (s *kafka) Redecode(ctx context.Context, wanted []schema.Field, records []source.Stored) (*source.Block, error) {
	decoder := s.format.NewBatch(wanted, false).NewDecoder()
	decoder.SetTopic(records[0].Topic, onlyValues{})
	block, err := decoder.Decode(ctx, source.BytesOf(records))
	if err != nil {
		return nil, err
	}
	for name, v := range decoder.Metadata() {
		if name != topicColumn && name != partitionColumn && name != offsetColumn {
			return nil, failure.Permanentf("the job reads %s, which the rejects table does not keep; "+
				"use ingest backfill, which reads the topic again", name)
		}
		for _, row := range block.Records {
			switch record := &records[row]; name {
			case topicColumn:
				v.AppendString(record.Topic)
			case partitionColumn:
				v.AppendInt(int64(record.Partition))
			default:
				v.AppendInt(record.Offset)
			}
		}
	}
	return block, nil
}

// KeepsRows implements source.Redecoder.
func (*kafka) KeepsRows() bool { return false }

// onlyValues stands for messages whose keys and headers are not known.
type onlyValues struct{}

func (onlyValues) Key(int) []byte { return nil }

func (onlyValues) Header(int, string) []byte { return nil }

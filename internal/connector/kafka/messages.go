package kafka

import (
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
)

// Key implements decode.Messages.
func (r *reader) Key(index int) []byte { return r.records[index].key }

// Header implements decode.Messages. Of several with the name, the last counts.
func (r *reader) Header(index int, name string) (found []byte) {
	in := wire{data: r.records[index].headers}
	if len(in.data) <= 1 { // Only their count.
		return nil
	}
	for count := in.varint(); count > 0 && !in.damaged; count-- {
		key, value := in.bytes(), in.bytes()
		if string(key) == name {
			found = value
		}
	}
	return found
}

// checkTruncate refuses one that other partitions' changes may precede or follow.
func (r *reader) checkTruncate(decoder *decode.Decoder) error {
	index, found := decoder.FirstTruncate()
	if !found || r.fetcher.partitions == 1 {
		return nil
	}
	return failure.Permanentf("offset %d of %s truncates the table, and the source has %d partitions, "+
		"so which changes came before it cannot be told.\n"+
		"Run `ingest reset JOB --start latest --truncate-output`, and then have the connector take a new snapshot. "+
		"For a table that is truncated, use one topic with one partition",
		r.records[index].offset, r.piece.partition, r.fetcher.partitions)
}

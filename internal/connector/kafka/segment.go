package kafka

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakehouse.example/ingest/internal/report/failure"
)

// The layout of a record batch, and the bits of its attributes.
const (
	lengthAt    = 8
	lengthEnd   = 12
	magicAt     = 16
	checksumEnd = 21

	codecBits        = 0b111
	logAppendTimeBit = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

// batch is a record batch whose records are still as they were stored.
type batch struct {
	kmsg.RecordBatch
	raw []byte
}

func (b *batch) lastOffset() int64 { return b.FirstOffset + int64(b.LastOffsetDelta) }

// segment is the part of a range that lies in one partition.
type segment struct {
	*partition
	// next is the first offset not yet fetched, and stop the first that the range leaves.
	next, stop int64
	// fetched holds the committed data from fetchedFrom to next, until it is sent on.
	fetched     []batch
	fetchedFrom int64
	// bytesPerOffset is what the last fetch showed, or zero.
	bytesPerOffset int64
	// most bounds the bytes of one fetch.
	most int64
	// err is the outcome of the last fetch.
	err error
}

// fetchSize is what to ask for, or the size of what is held. Asking for much more
// than the segment has left would fetch the next ranges' records again and again.
func (s *segment) fetchSize() (size int) {
	for i := range s.fetched {
		size += len(s.fetched[i].raw)
	}
	if size > 0 || s.next >= s.stop {
		return size
	}
	const firstGuess = 1024
	offsets := min(s.stop-s.next, s.most)
	return int(min(leastFetch+2*offsets*cmp.Or(s.bytesPerOffset, firstGuess), s.most))
}

// accept moves past the whole batches of a fetch. It keeps those with records
// that were committed, and needs only their headers to tell.
func (s *segment) accept(answer kmsg.FetchResponseTopicPartition) error {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return err
	}
	aborts := newAborts(answer.AbortedTransactions)
	s.fetchedFrom = s.next
	for data := answer.RecordBatches; len(data) > magicAt && s.next < s.stop; {
		size := lengthEnd + int64(binary.BigEndian.Uint32(data[lengthAt:]))
		if size > int64(len(data)) {
			break // The size limit cut the last batch short.
		}
		if data[magicAt] != 2 {
			return failure.Permanentf("%s has records at offset %d in the format of Kafka before 0.11, "+
				"which cannot be read; set start after them", s, s.next)
		}
		b := batch{raw: data[:size]}
		if err := b.ReadFrom(b.raw); err != nil {
			return fmt.Errorf("a record batch of %s is damaged: %w", s, err)
		}
		if aborts.isCommittedData(&b) && b.NumRecords > 0 && b.lastOffset() >= s.next && b.FirstOffset < s.stop {
			s.fetched = append(s.fetched, b)
			s.bytesPerOffset = 1 + size/int64(b.NumRecords)
		}
		// Compaction keeps a batch's last offset even when it removes that record.
		s.next, data = max(s.next, b.lastOffset()+1), data[size:]
	}
	return nil
}

// aborts follows the aborted transactions through the batches of one fetch.
type aborts struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// open holds the producers that are inside one.
	open map[int64]bool
}

func newAborts(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) *aborts {
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &aborts{ahead: aborted, open: map[int64]bool{}}
}

// isCommittedData must see every batch, in order.
func (a *aborts) isCommittedData(b *batch) bool {
	for ; len(a.ahead) > 0 && a.ahead[0].FirstOffset <= b.lastOffset(); a.ahead = a.ahead[1:] {
		a.open[a.ahead[0].ProducerID] = true
	}
	if b.Attributes&controlBit == 0 {
		return b.Attributes&transactionalBit == 0 || !a.open[b.ProducerID]
	}
	if isAbortMarker(b) {
		delete(a.open, b.ProducerID)
	}
	return false
}

// isAbortMarker reads a control batch's one record, whose key is a version and a type of two bytes each.
func isAbortMarker(b *batch) bool {
	var marker kmsg.Record
	return marker.ReadFrom(b.Records) == nil && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0
}

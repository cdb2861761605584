package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"lakehouse.example/ingest/internal/spec"
)

func (c *cluster) deleteBefore(partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	deleted, err := kadm.NewClient(c.client()).DeleteRecords(c.t.Context(), offsets)
	c.must(err)
	c.must(deleted.Error())
}

func TestReadingAgainStopsWhereTheJobIs(t *testing.T) {
	c := newCluster(t, 2)
	c.Settings.MaxRecordsPerBatch = 3
	c.produce(0, numbers(0, 5)...)
	c.Again().CatchesUp()
	c.Want(numbers(0, 3)...)
	c.produce(1, numbers(10, 12)...)
	again := c.Again()
	again.Settings.MaxRecordsPerBatch = 2
	again.CatchesUp(numbers(0, 3)...)

	for start, want := range map[spec.Text][]string{`{"orders":{"0":2,"1":1}}`: {number(2)}, "latest": nil} {
		later := c.Again()
		later.Settings.Start = start
		later.CatchesUp(want...)
	}
}

func TestReadingAgainLeavesPartitionsThatTheJobHasNotMet(t *testing.T) {
	c := newCluster(t, 2)
	c.produce(0, numbers(0, 2)...)
	c.produce(1, number(10))
	c.ResumeFrom(`{"offsets":{"orders":{"0":1}}}`)
	c.Again().CatchesUp(number(0))
	c.ResumeFrom(`{"offsets":{"orders":{"0":1}},"topic_ids":{"orders":"an earlier one"}}`)
	c.Again().CatchesUp()
}

func TestReadingAgainMissesOnlyWhatItWouldHaveRead(t *testing.T) {
	c := newCluster(t, 2)
	c.produce(0, numbers(0, 4)...)
	c.Want(numbers(0, 4)...)
	c.produce(1, numbers(10, 12)...)
	c.deleteBefore(0, 1)
	again := c.Again()
	again.Settings.MaxRecordsPerBatch = 1
	again.Want(number(1))
	c.deleteBefore(1, 2)
	again.Want(number(2))
	c.deleteBefore(0, 4)
	again.Refuses("offsets 3 to 3 of orders-0")
}

func TestATopicCannotMove(t *testing.T) {
	c := newCluster(t, 1)
	c.Moved = true
	c.Refuses("cannot move", "ingest reset")
}

package spark

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
)

// ClaimedFirstMark is the FirstMark of generation 0, which has no Handover.
const ClaimedFirstMark = 2

// Handover tells a program where it takes over. Its JSON is a stored format, which the program reads.
type Handover struct {
	Generation int64 `json:"generation"`
	// FirstMark is the batch of the mark that Spark's batch 0 leaves.
	FirstMark int64 `json:"first_mark"`
	// Offsets are Kafka's, as JSON.
	Offsets string `json:"offsets,omitempty"`
	// Rebuild says that the records from there on include some that were read before.
	Rebuild bool `json:"rebuild"`
	// OpenFrom is the first event time that counts in an open group.
	OpenFrom *int64 `json:"open_from,omitempty"`
}

// Checkpoint is Spark's checkpoint of one generation.
type Checkpoint struct {
	store  storage.Store
	folder string
}

// CheckpointIn returns the one under a job's own.
func CheckpointIn(store storage.Store, generation int64) Checkpoint {
	return Checkpoint{store, fmt.Sprintf("spark/%d/", generation)}
}

func (c Checkpoint) String() string { return c.store.String() + "/" + path.Clean(c.folder) }

// Admit lets programs write the generation. Call it once the sink has its mark.
func (c Checkpoint) Admit(ctx context.Context, h Handover) error {
	content, err := json.Marshal(struct {
		Format int `json:"format"`
		Handover
	}{1, h})
	if err != nil {
		return err
	}
	return c.store.Put(ctx, c.folder+"handover.json", append(content, '\n'))
}

// Planned returns, in order, the ids of the batches that Spark has planned and still keeps.
func (c Checkpoint) Planned(ctx context.Context) (ids []int64, err error) {
	for object, err := range c.store.List(ctx, c.folder+"offsets/", "") {
		if err != nil {
			return nil, err
		}
		if id, err := strconv.ParseInt(path.Base(object.Name), 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// Batch is what Spark planned for a batch.
type Batch struct {
	// Watermark is the one that it ran with, in microseconds.
	Watermark int64
	// End is the source's position after it.
	End json.RawMessage
}

// Batch reads a planned batch.
func (c Checkpoint) Batch(ctx context.Context, id int64) (Batch, error) {
	lines, err := c.readLog(ctx, fmt.Sprint("offsets/", id), 2)
	if err != nil {
		return Batch{}, err
	}
	var metadata struct{ BatchWatermarkMs int64 }
	err = json.Unmarshal(lines[0], &metadata)
	watermark := time.UnixMilli(metadata.BatchWatermarkMs).UnixMicro()
	return Batch{Watermark: watermark, End: lines[1]}, failure.Permanent(err)
}

// FirstOffsets returns where a Kafka source began.
func (c Checkpoint) FirstOffsets(ctx context.Context) (json.RawMessage, error) {
	lines, err := c.readLog(ctx, "sources/0/0", 1)
	if err != nil {
		return nil, err
	}
	return lines[0], nil
}

// readLog returns the lines of JSON after a file's version.
func (c Checkpoint) readLog(ctx context.Context, name string, count int) ([][]byte, error) {
	content, err := c.store.Read(ctx, c.folder+name)
	if err != nil {
		return nil, err
	}
	lines := bytes.Split(bytes.Trim(content, "\x00\n"), []byte("\n"))
	isDamaged := func(line []byte) bool { return !json.Valid(line) }
	if len(lines) != 1+count || string(lines[0]) != "v1" || slices.ContainsFunc(lines[1:], isDamaged) {
		return nil, failure.Permanentf("%s in Spark's checkpoint %s is damaged, or not of version v1; "+
			"put back a copy of it, or run ingest reset", name, c)
	}
	return lines[1:], nil
}

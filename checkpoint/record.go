package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
)

// formatVersion numbers the layout and the content of every file in a checkpoint.
// Format 2 has the layout of format 1, and batches that describe several sources and outputs.
const formatVersion = 2

const (
	metadataFile = "metadata"
	failureFile  = "failure"
	runsFolder   = "runs/"
	offsetFolder = "offsets/"
	commitFolder = "commits/"
	stateFolder  = "state/"
	stagedFolder = "staged/"
)

const numberWidth = 20

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("it is damaged")
)

// envelope is the form of every file but state and staged output.
type envelope struct {
	Format int             `json:"format"`
	CRC32C uint32          `json:"crc32c"`
	Body   json.RawMessage `json:"body"`
}

func seal[T any](body T) ([]byte, error) {
	content, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	checksum := crc32.Checksum(content, castagnoli)
	return fmt.Appendf(nil, `{"format":%d,"crc32c":%d,"body":%s}`+"\n", formatVersion, checksum, content), nil
}

func readRecord[T any](ctx context.Context, c *Checkpoint, name string) (T, error) {
	body, _, err := readVersioned[T](ctx, c, name)
	return body, err
}

func readVersioned[T any](ctx context.Context, c *Checkpoint, name string) (body T, format int, err error) {
	content, err := c.store.Read(ctx, name)
	if err != nil {
		return body, 0, err
	}
	var e envelope
	if json.Unmarshal(content, &e) != nil || e.Format < 1 {
		return body, 0, c.damaged(name, "it is cut short, or is not a file of an ingest checkpoint")
	}
	if e.Format > formatVersion {
		return body, 0, failure.Permanentf("the checkpoint %s has format %d, and this ingest reads up to %d; "+
			"upgrade ingest", c.store, e.Format, formatVersion)
	}
	if crc32.Checksum(e.Body, castagnoli) != e.CRC32C || json.Unmarshal(e.Body, &body) != nil {
		return body, 0, c.damaged(name, "its checksum does not match")
	}
	return body, e.Format, nil
}

func (c *Checkpoint) damaged(name, how string) error {
	return failure.Permanentf("cannot use %s in the checkpoint %s: %w (%s); "+
		"put back a copy of that file, or start anew with ingest reset", name, c.store, errDamaged, how)
}

func numbered(folder string, n int64) string { return fmt.Sprintf("%s%0*d", folder, numberWidth, n) }

// numberOf returns the run or batch that a file in folder belongs to.
func numberOf(folder, name string) (int64, bool) {
	digits, _, _ := strings.Cut(strings.TrimPrefix(name, folder), "-")
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, err == nil && len(digits) == numberWidth
}

// highest returns the largest number in folder past the file named after, or -1.
func (c *Checkpoint) highest(ctx context.Context, folder, after string) (int64, error) {
	highest := int64(-1)
	for object, err := range c.store.List(ctx, folder, after) {
		if err != nil {
			return 0, err
		}
		if n, ok := numberOf(folder, object.Name); ok {
			highest = max(highest, n)
		}
	}
	return highest, nil
}

// Package source is the contract between the driver and the places that
// records come from. Each subpackage is one type of source.
//
// A batch is computed once, before its range is stored, so a range is never
// read again. After any error the driver closes the source, opens it anew and
// resumes it from the checkpoint.
package source

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Env is what a source needs from the rest of the job.
type Env struct {
	// Zone is for times written without one.
	Zone *time.Location
	Log  *slog.Logger
}

// Source plans and reads one job's input. The driver calls Columns, then
// Resume once, then Plan for each batch, never two methods at once.
type Source interface {
	// Columns returns what a query may name: the data's columns, then metadata
	// such as _offset. It connects only if the schema is not in the job file.
	Columns(ctx context.Context) (data, metadata []schema.Field, err error)
	// Resume says where to go on and what to read.
	Resume(ctx context.Context, from Start) error
	// Plan samples the input and returns the range after the last one planned.
	Plan(ctx context.Context) (*Range, error)
	// Committed reports that everything before end is in the sink. Unlike the
	// other methods it may run beside Plan. It is for lag tools, and cannot fail.
	Committed(ctx context.Context, end json.RawMessage)
	Close()
}

// Start is what Resume takes.
type Start struct {
	// Offset is the End of the last range in the checkpoint, or nil for a new job.
	Offset json.RawMessage
	// Seen is every name that earlier ranges listed in theirs.
	Seen []string
	// Wanted are the columns that blocks must hold, in this order. A struct
	// among them may have only some of its declared fields.
	Wanted []schema.Field
	// Bounded stops ranges at what the first Plan finds, so that the run ends.
	Bounded bool
	// Unlimited lifts the job's limit on the size of a batch.
	Unlimited bool
	// Continuous says that Plan is called every few milliseconds.
	Continuous bool
	// Until, unless nil, stops ranges at a place that another reading of this source has reached.
	// All ranges together then hold what the source still has of the input before it, and nothing after it.
	Until *Place
	// Moved says that Offset and Seen come from a source at another path. Resume fails
	// unless this one holds the same input, so that going on neither skips nor repeats any.
	Moved bool
}

// Place is how far a reading has come: a Start's Offset and Seen.
type Place struct {
	Offset json.RawMessage
	Seen   []string
}

// Range is one batch's input.
type Range struct {
	// Empty is set when there is nothing to read. End is valid even so.
	Empty bool
	// End is the position after this range. It stays small however old the job
	// is, holds no secret, and is byte for byte the same while nothing changes.
	End json.RawMessage
	// Start is the position before this range, for a source that can be read again from it. It may be nil.
	Start json.RawMessage
	// Latest shows, for reports, where the source ended when the range was planned. It may be nil.
	Latest json.RawMessage
	// Pinned is set when End must be stored even if the range is empty, because
	// it could not be found again: "latest", resolved for the first time.
	Pinned bool
	// Seen are names to hand back in Start.Seen, in order, for what End is too small to hold.
	// Readers add a checksum to each in place, so they are to be saved after the range is read.
	Seen []string
	// Changed are the paths of all the files that are no longer as they were read.
	Changed []string
	// Behind names the partitions that this range does not read to their end.
	// Each holds the watermark at the latest event time of its own blocks.
	Behind []string
	// Trimmed names the partitions whose oldest records have been deleted.
	Trimmed []string
	// Backlog counts the records or files that wait after this range.
	Backlog int64
	// Work sizes this range, and WorkAfter what waits after it, for a progress
	// bar. The unit is the source's own, such as bytes. Zero means unknown.
	Work, WorkAfter int64
	// NewReader returns a reader for one worker.
	NewReader func() Reader
	// Release frees what the readers share. It may be nil.
	Release func()
}

// Reader is one worker's view of a range. A range is a sequence of blocks in
// source order, which does not depend on timing: partition by partition, file
// by file. Where one block ends and the next begins may vary.
type Reader interface {
	// Claim takes the range's next block, or reports that none is left. Only one
	// reader claims at a time, so it leaves all that it can to Decode.
	Claim(ctx context.Context) (bool, error)
	// Decode turns the claimed block into columns, beside other readers. The
	// block is lent until the next Claim.
	Decode(ctx context.Context) (*Block, error)
	// Record returns the place and the bytes of a record of the current block.
	// It is called for rejects only. Input that has no bytes gives its row as JSON.
	Record(record int) (Position, []byte)
}

// Placer is a Reader that can tell a record's place alone. It is cheap enough to call for every
// record of a block, in ascending order.
type Placer interface {
	Place(record int) Position
}

// Narrower is a Reader whose records may be malformed in one field and sound in the others.
type Narrower interface {
	// Narrow decodes the current block again, as if Start.Wanted had been wanted, which is part of it. Records
	// keep their numbers. The block that Decode gave stays valid, and so does one for other columns.
	Narrow(ctx context.Context, wanted []schema.Field) (*Block, error)
}

// Block is a chunk of one partition: some thousands of records, or about a megabyte.
type Block struct {
	// Partition matches Range.Behind. It is empty where there are no partitions.
	Partition string
	// Columns follow Start.Wanted. They have a row for each record that decoded.
	Columns []*column.Vector
	// Records gives each row's record, ascending. Its length is the number of rows.
	// Only a change that moves a row to another key has two.
	Records []int32
	// Read counts all the block's records: rows, malformed records and tombstones.
	Read       int
	Tombstones int
	Malformed  []Malformed
	// Skipped counts lines that hold no record, such as blank ones, comments and titles. Read leaves them out.
	Skipped int
	// Undeclared names the fields that the schema lacks, in a sample of the block's records.
	Undeclared []string
	// Work is the block's share of Range.Work. An estimate will do.
	Work int64
}

// Malformed is a record that could not be decoded.
type Malformed struct {
	Record int
	// Detail names the column, the cause and, where there is one, the way on.
	Detail string
}

// Position is where a record came from: a topic, partition and offset, or a file and line.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
	File      string
	// Line counts from 1. In a file without lines it counts rows.
	Line int64
}

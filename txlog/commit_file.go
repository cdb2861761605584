package txlog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/report/failure"
)

// OperationRestore is the operation of a commit that puts back an earlier version.
const OperationRestore = "RESTORE"

// openingBytes is how much of a commit file tells it from any other. Writers put the time and an id there.
const openingBytes = 1024

// Commit is one version's entry in the log.
type Commit struct {
	Version int64
	// Info is the commitInfo action, whose content is up to its writer. It may be empty.
	Info json.RawMessage
	// Time is the in-commit timestamp, or else that of the file. Only [Log.History] sets it.
	Time time.Time

	actions []action
	changes []*ChangeFile
	opening string
}

// Operation returns what the writer called the commit, such as WRITE or MERGE.
func (c *Commit) Operation() string { return gjson.GetBytes(c.Info, "operation").Str }

func (c *Commit) inCommitTimestamp() int64 { return gjson.GetBytes(c.Info, "inCommitTimestamp").Int() }

// Adds returns the files that the commit adds.
func (c *Commit) Adds() (adds []*Add) {
	for _, a := range c.actions {
		if a.Add != nil {
			adds = append(adds, a.Add)
		}
	}
	return adds
}

// Removes returns the files that the commit removes.
func (c *Commit) Removes() (removes []*Remove) {
	for _, a := range c.actions {
		if a.Remove != nil {
			removes = append(removes, a.Remove)
		}
	}
	return removes
}

// ChangeFiles returns the commit's files of the change data feed.
func (c *Commit) ChangeFiles() []*ChangeFile { return c.changes }

// Read returns one commit. The error is fs.ErrNotExist if it is not yet written, or has been cleaned up.
func (l *Log) Read(ctx context.Context, version int64) (*Commit, error) {
	name := commitName(version)
	body, err := l.store.Open(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	commit, err := parseCommit(version, body)
	if err != nil {
		return nil, fmt.Errorf("%s/%s: %w", l.store, name, err)
	}
	return commit, nil
}

func parseCommit(version int64, body io.Reader) (*Commit, error) {
	lines := bufio.NewReader(body)
	opening, err := lines.Peek(openingBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	commit := &Commit{Version: version, opening: string(opening)}
	partitions := partitionPool{}
	for e, err := range parseEntries(lines) {
		if err != nil {
			return nil, err
		}
		if e.Info != nil && string(e.Info) != "null" {
			commit.Info = e.Info
		}
		if e.Change != nil {
			commit.changes = append(commit.changes, e.Change)
		}
		if e.action != (action{}) {
			commit.actions = append(commit.actions, partitions.share(e.action))
		}
	}
	return commit, nil
}

// parseEntries reads lines of JSON. Damage is a permanent error.
func parseEntries(lines *bufio.Reader) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for number, more := 1, true; more; number++ {
			line, err := lines.ReadBytes('\n')
			more = err == nil
			if !more && !errors.Is(err, io.EOF) {
				yield(entry{}, err)
				return
			}
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			var e entry
			err = json.Unmarshal(line, &e)
			if err == nil {
				err = e.validate()
			}
			if err != nil {
				err = failure.Permanentf("line %d is damaged (%w); put the file back from a backup", number, err)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (a action) validate() error {
	if a.Add != nil && a.Add.Path == "" || a.Remove != nil && a.Remove.Path == "" {
		return errors.New("a file has no path")
	}
	return nil
}

// partitionPool gives the files of one partition one map, which is otherwise a third of a snapshot's memory.
type partitionPool map[string]PartitionValues

func (p partitionPool) share(a action) action {
	if a.Add != nil {
		a.Add.PartitionValues = p.intern(a.Add.PartitionValues)
	}
	if a.Remove != nil {
		a.Remove.PartitionValues = p.intern(a.Remove.PartitionValues)
	}
	return a
}

func (p partitionPool) intern(values PartitionValues) PartitionValues {
	if len(values) == 0 {
		return nil
	}
	key := values.Key()
	if _, known := p[key]; !known {
		p[key] = values
	}
	return p[key]
}

package record

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/state"
)

// A state file's owner is a step's id and perhaps, after a dot, one of its tables. Or else
// it is the names that a source has read, stored as a Go-quoted string to a line.

// SeenOwner returns the owner of the names that the job has read of a source.
func SeenOwner(source int) string {
	if source == firstID {
		return "seen"
	}
	return fmt.Sprint("seen-", source)
}

// CatchUpOwner is SeenOwner for an output that is catching up.
func CatchUpOwner(source, output int) string { return fmt.Sprint("seen-", source, "-by-", output) }

// FilesOf returns an owner's files, oldest first.
func FilesOf(all []checkpoint.StateFile, owner string) []checkpoint.StateFile {
	return slices.DeleteFunc(slices.Clone(all), func(f checkpoint.StateFile) bool { return f.Owner != owner })
}

// Needed returns those of the files that one of the record's sources or steps owns.
func (r *Record) Needed(files []checkpoint.StateFile) []checkpoint.StateFile {
	isOwner := map[string]bool{}
	for _, source := range r.Sources {
		isOwner[SeenOwner(source.ID)] = true
	}
	for _, output := range r.Outputs {
		for _, step := range output.Steps {
			isOwner[step.ID] = true
		}
		for _, source := range output.CatchUp {
			isOwner[CatchUpOwner(source.ID, output.ID)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(files), func(f checkpoint.StateFile) bool {
		owner, _, _ := strings.Cut(f.Owner, ".")
		return !isOwner[owner]
	})
}

// SetFiles replaces an owner's files in a batch's list.
func SetFiles(b *checkpoint.Batch, owner string, files []checkpoint.StateFile) {
	others := slices.DeleteFunc(slices.Clone(b.State), func(f checkpoint.StateFile) bool { return f.Owner == owner })
	for _, file := range files {
		file.Owner = owner
		others = append(others, file)
	}
	b.State = others
}

// DropFiles takes the files of all of a step's tables out of a batch's list.
func DropFiles(b *checkpoint.Batch, step string) {
	b.State = slices.DeleteFunc(slices.Clone(b.State), func(f checkpoint.StateFile) bool {
		owner, _, _ := strings.Cut(f.Owner, ".")
		return owner == step
	})
}

// AddSeen adds names to an owner's chain of files in b. It takes in the chain's last files while they
// are no larger than what it has, so a name is rewritten a logarithmic number of times.
func AddSeen(
	ctx context.Context, c *checkpoint.Checkpoint, lease *checkpoint.Run, b *checkpoint.Batch, owner string,
	names []string,
) error {
	const shortChain = 16
	if len(names) == 0 {
		return nil
	}
	chain := FilesOf(b.State, owner)
	kept, rows := len(chain), int64(len(names))
	for len(chain) >= shortChain && kept > 0 && (kept == len(chain) || chain[kept-1].Rows <= 2*rows) {
		kept--
		rows += chain[kept].Rows
	}
	earlier, err := ReadSeen(ctx, c, chain[kept:], owner)
	if err != nil {
		return err
	}
	file, err := lease.WriteState(ctx, b, owner, func(w io.Writer) error {
		for _, name := range append(earlier, names...) {
			if _, err := fmt.Fprintln(w, strconv.Quote(name)); err != nil {
				return err
			}
		}
		return nil
	})
	file.Rows, file.Expiry = rows, state.Never
	SetFiles(b, owner, append(chain[:kept], file))
	return err
}

// ReadSeen returns the names in an owner's files.
func ReadSeen(
	ctx context.Context, c *checkpoint.Checkpoint, files []checkpoint.StateFile, owner string,
) (names []string, err error) {
	for _, file := range FilesOf(files, owner) {
		err := c.ReadState(ctx, file, func(r io.Reader) error {
			lines := bufio.NewScanner(r)
			for lines.Scan() {
				name, err := strconv.Unquote(lines.Text())
				if err != nil {
					return err
				}
				names = append(names, name)
			}
			return lines.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

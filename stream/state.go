package stream

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/operator"
)

// seenOwner owns the names that a source has read, stored as a Go-quoted string to a line.
const seenOwner = "seen"

func filesOf(all []checkpoint.StateFile, owner string) []checkpoint.StateFile {
	return slices.DeleteFunc(slices.Clone(all), func(f checkpoint.StateFile) bool { return f.Owner != owner })
}

// wantsSnapshot weighs writing all held entries once against reading a chain of files at each start.
func wantsSnapshot(chain []checkpoint.StateFile, held, changed int64) bool {
	const smallState, shortChain, longChain = 100_000, 16, 256
	stored := changed
	for _, file := range chain {
		stored += file.Rows
	}
	return changed == held || stored > 2*held || len(chain) >= longChain || len(chain) >= shortChain && held <= smallState
}

// saveState writes what a batch changed, and returns all the files that its state needs.
func (s *session) saveState(ctx context.Context, b *batch) (files []checkpoint.StateFile, progress []StateProgress, err error) {
	for _, state := range s.engine.States() {
		counts := state.Count()
		progress = append(progress, StateProgress{
			OperatorName: state.Name, NumRowsTotal: counts.Held, NumRowsUpdated: counts.Changed, NumRowsRemoved: counts.Removed, MemoryUsedBytes: counts.Bytes,
		})
		chain := slices.DeleteFunc(filesOf(s.last.State, state.Name), func(f checkpoint.StateFile) bool { return f.Expiry <= b.watermark })
		rows, snapshot := counts.Changed, wantsSnapshot(chain, counts.Held, counts.Changed)
		if snapshot {
			rows, chain = counts.Held, nil
		}
		if files = append(files, chain...); rows == 0 {
			continue
		}
		var expiry int64
		file, err := s.run.lease.WriteState(ctx, &b.Batch, state.Name, func(w io.Writer) (err error) {
			expiry, err = state.Save(w, snapshot)
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		file.Rows, file.Expiry = rows, expiry
		files = append(files, file)
	}
	return files, progress, nil
}

func loadState(ctx context.Context, c *checkpoint.Checkpoint, engine *operator.Engine, last *decided) error {
	for _, state := range engine.States() {
		for _, file := range slices.Backward(filesOf(last.State, state.Name)) {
			if err := c.ReadState(ctx, file, func(r io.Reader) error { return state.Load(r, last.Clock.Watermark) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// saveSeen adds names to a chain, and the chain to b's state. It takes in the chain's last files while they
// are no larger than what it has, so a name is rewritten a logarithmic number of times.
func saveSeen(ctx context.Context, c *checkpoint.Checkpoint, lease *checkpoint.Run, b *checkpoint.Batch, chain []checkpoint.StateFile, names []string) error {
	const shortChain = 16
	if len(names) == 0 {
		b.State = append(b.State, chain...)
		return nil
	}
	kept, rows := len(chain), int64(len(names))
	for len(chain) >= shortChain && kept > 0 && (kept == len(chain) || chain[kept-1].Rows <= 2*rows) {
		kept--
		rows += chain[kept].Rows
	}
	earlier, err := readSeen(ctx, c, chain[kept:])
	if err != nil {
		return err
	}
	file, err := lease.WriteState(ctx, b, seenOwner, func(w io.Writer) error {
		for _, name := range append(earlier, names...) {
			if _, err := fmt.Fprintln(w, strconv.Quote(name)); err != nil {
				return err
			}
		}
		return nil
	})
	file.Rows, file.Expiry = rows, operator.Never
	b.State = append(append(b.State, chain[:kept]...), file)
	return err
}

func readSeen(ctx context.Context, c *checkpoint.Checkpoint, files []checkpoint.StateFile) (names []string, err error) {
	for _, file := range filesOf(files, seenOwner) {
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

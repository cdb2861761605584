package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
)

// damage is a fault in a file's own bytes, which on_damaged_file can set aside.
type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

func damaged(cause error) error {
	return failure.Permanent(damage{fmt.Errorf("the file is damaged, cut short or of another format (%w)", cause)})
}

func isDamage(err error) bool {
	_, ok := errors.AsType[damage](err)
	return ok || errors.Is(err, parquetio.ErrDamaged)
}

// explain names the file in an error from reading it.
func explain(path string, err error) error {
	switch {
	case isDamage(err):
		return fmt.Errorf("%s: %w; replace or remove it, or set on_damaged_file: reject to put it in the rejects and "+
			"go on. Write a file under a name that starts with _ or . and rename it when it is whole", path, err)
	case errors.Is(err, fs.ErrPermission):
		return failure.Permanentf("%s cannot be read; allow it, or move the file away: %w", path, err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s was removed between being listed and being read: %w", path, err)
	default:
		return fmt.Errorf("%s: %w", path, err)
	}
}

func (s *files) rejectsDamaged() bool { return s.settings.OnDamagedFile == "reject" }

// trial holds back a file's pieces until it is known to be whole. Damage often shows only in a checksum at the end,
// and the rows before that may be wrong. A file with too many pieces to hold is read a second time.
type trial struct {
	held       []*piece
	overflowed bool
}

func (t *trial) hold(p *piece) {
	t.held = append(t.held, p)
	if t.overflowed || len(t.held) > piecesAhead {
		for _, p := range t.held {
			p.recycle()
		}
		t.held, t.overflowed = t.held[:0], true
	}
}

// cutOrReject sends all of a file's pieces or, if it is damaged, one malformed record in their place.
func (f *feed) cutOrReject(ctx context.Context, file *file) error {
	t := &trial{}
	file.trial = t
	err := f.cut(ctx, file)
	file.trial, file.unsent = nil, 0
	switch {
	case isDamage(err):
		f.source.log.Warn("a damaged file goes to the rejects, and none of it is read", "file", file.path, "cause", err)
		p := newPiece(file, 1)
		p.records = append(p.records, p.data)
		p.fault = fmt.Errorf("%w; none of it was read", err)
		file.unsent = file.Size
		return file.send(ctx, p)
	case err != nil:
		return err
	case t.overflowed:
		return f.cut(ctx, file)
	}
	for _, p := range t.held {
		if err := file.pass(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// Package compaction keeps a Delta table's folder in order: it merges small
// files into large ones, and deletes files that no version needs.
//
// Both are safe beside other writers. A merge that loses a race is dropped,
// and [Vacuum] leaves alone whatever a writer of package table may yet commit.
package compaction

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strconv"
	"time"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/txlog"
)

// Options say what compacted files are like.
type Options struct {
	// TargetFileSize is in bytes. The default is 128 MiB. Files of half that size are left as they are.
	TargetFileSize int64
	// Compression is snappy (the default), zstd, gzip or none.
	Compression string
}

// Result counts what a compaction committed.
type Result struct {
	FilesRemoved, FilesAdded int
	BytesRemoved, BytesAdded int64
	// Conflicts counts the merges that were dropped because another writer changed their files first.
	Conflicts int
}

// Compact does one round of the merges that are due, going by the newest
// snapshot that log has seen. It is cheap when none is, and meant to follow each commit.
//
// Files are merged with their neighbours in time, about ten of a size into one,
// so each byte is rewritten only a few times. One merge may make another due:
// call it again until it removes nothing.
func Compact(ctx context.Context, log *txlog.Log, options Options) (Result, error) {
	base, format := log.Head(), options.format()
	groups := firstRound(tieredGroups(base, format.Target()), format.Target())
	var result Result
	err := merge(ctx, log, base, groups, format, &result)
	return result, err
}

// Optimize merges the small files of each partition into as few as possible,
// and rewrites the files that have deletion vectors.
func Optimize(ctx context.Context, log *txlog.Log, options Options) (result Result, err error) {
	base, err := log.Refresh(ctx)
	if err != nil {
		return result, err
	}
	if err := base.CheckWrite(); err != nil {
		return result, err
	}
	if err := parquetio.CheckCompression(options.Compression); err != nil {
		return result, err
	}
	format := options.format()
	for groups := allGroups(base, format.Target()); len(groups) > 0 && err == nil; {
		round := firstRound(groups, format.Target())
		err, groups = merge(ctx, log, base, round, format, &result), groups[len(round):]
	}
	return result, err
}

func (o Options) format() datafile.Format {
	return datafile.Format{Compression: o.Compression, TargetSize: o.TargetFileSize}
}

// rewrite is a group of files, and the files that hold the same rows.
type rewrite struct{ from, to []*txlog.Add }

func merge(
	ctx context.Context, log *txlog.Log, base *txlog.Snapshot, groups []group, format datafile.Format, result *Result,
) error {
	if len(groups) == 0 {
		return nil
	}
	if err := base.CheckWrite(); err != nil {
		return err
	}
	folder, err := datafile.FolderOf(ctx, log, base)
	if err != nil {
		return err
	}
	began := time.Now()
	var rewrites []rewrite
	// One unreadable file must not keep every other partition from being compacted.
	var firstErr error
	for _, files := range groups {
		merged, err := folder.Rewrite(ctx, format, datafile.NewStem("", txlog.Mark{}), files, nil)
		if err == nil {
			rewrites = append(rewrites, rewrite{files, merged})
			continue
		}
		lost, err := lostRace(ctx, log, base, files, err)
		if lost {
			result.Conflicts++
		} else if firstErr == nil {
			firstErr = err
		}
	}
	for len(rewrites) > 0 {
		if time.Since(began) > datafile.CommitWindow {
			return fmt.Errorf("a compaction of %s began over %s ago, so vacuum may take its files",
				log, datafile.CommitWindow)
		}
		tx := transaction(rewrites, format)
		if _, err := log.Commit(ctx, base, tx); err == nil {
			result.count(tx)
			break
		} else if !errors.Is(err, txlog.ErrConflict) {
			return err
		}
		head := log.Head()
		rewrites = slices.DeleteFunc(rewrites, func(r rewrite) bool {
			stale := !r.isValid(base, head)
			if stale {
				result.Conflicts++
				folder.Discard(ctx, r.to)
			}
			return stale
		})
		base = head
	}
	return firstErr
}

// lostRace reports whether files could not be read because another writer has replaced one, and vacuum taken it.
func lostRace(ctx context.Context, log *txlog.Log, base *txlog.Snapshot, files group, readErr error) (bool, error) {
	if !errors.Is(readErr, fs.ErrNotExist) {
		return false, readErr
	}
	head, err := log.Refresh(ctx)
	if err != nil {
		return false, err
	}
	return !rewrite{from: files}.isValid(base, head), readErr
}

// isValid reports whether a rewrite that was planned on base still leaves the rows of head as they are.
func (r rewrite) isValid(base, head *txlog.Snapshot) bool {
	return reflect.DeepEqual(base.Metadata(), head.Metadata()) &&
		!slices.ContainsFunc(r.from, func(file *txlog.Add) bool { return !head.Has(file) })
}

func transaction(rewrites []rewrite, format datafile.Format) txlog.Transaction {
	tx := txlog.Transaction{
		Operation: "OPTIMIZE", Parameters: map[string]string{"targetSize": strconv.FormatInt(format.Target(), 10)},
		Rearranges: true,
	}
	for _, r := range rewrites {
		tx.Remove, tx.Add = append(tx.Remove, r.from...), append(tx.Add, r.to...)
	}
	return tx
}

func (r *Result) count(tx txlog.Transaction) {
	r.FilesRemoved, r.BytesRemoved = r.FilesRemoved+len(tx.Remove), r.BytesRemoved+group(tx.Remove).size()
	r.FilesAdded, r.BytesAdded = r.FilesAdded+len(tx.Add), r.BytesAdded+group(tx.Add).size()
}

package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/deltachange"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

var changeColumns = []schema.Field{
	{Name: spec.ChangeType, Type: schema.Of(schema.String)},
	{Name: spec.ChangePosition, Type: schema.Of(schema.Binary)},
	{Name: spec.ChangeTime, Type: schema.Of(schema.Timestamp)},
}

func (s *deltaSource) readsChanges() bool { return s.settings.Changes.HasFormat(spec.DeltaChanges) }

// findKey checks that the table's changes can be read.
func (s *deltaSource) findKey() error {
	fields := s.folder.Fields
	for _, field := range changeColumns {
		if schema.Index(fields, field.Name) >= 0 {
			return failure.Settingf("changes.format", "the table has a column %s, so its rows are changes already; "+
				"remove format, and use sequence_by and delete_when", field.Name)
		}
	}
	s.key = nil
	for _, name := range s.settings.Changes.Key {
		place := schema.Index(fields, name)
		if place < 0 {
			return failure.Settingf("changes.key", "the table has no column %s%s", name,
				suggest.Hint(name, schema.Names(fields)))
		}
		s.key = append(s.key, place)
	}
	return nil
}

// changesOf returns the files of a commit that only appends. Any other is one input, which no batch divides.
func (s *deltaSource) changesOf(ctx context.Context, commit *txlog.Commit) ([]input, error) {
	before, after, isAppend, err := deltachange.SidesOf(ctx, s.log, commit)
	if err != nil || isAppend {
		return inputsOf(after.Files), err
	}
	whole := input{Add: &txlog.Add{}, difference: &deltachange.Difference{
		Folder: s.folder, Before: before, After: after, Key: s.key, Limit: deltachange.MostNetted,
	}}
	for _, file := range slices.Concat(before.Files, after.Files) {
		whole.Size += file.Size
	}
	return []input{whole}, nil
}

// dateStep gives the step's inputs the time of their version, if the job asks for it.
func (s *deltaSource) dateStep(ctx context.Context) error {
	if !s.readsChanges() || len(s.step) == 0 || schema.Index(s.start.Wanted, spec.ChangeTime) < 0 {
		return nil
	}
	millis, err := s.commitTime(ctx, s.at.Version)
	if errors.Is(err, fs.ErrNotExist) {
		// Only a checkpoint is left of the version, whose newest file is then the best sign of its time.
		newest := slices.MaxFunc(s.step, func(a, b input) int { return byAge(a.Add, b.Add) })
		millis, err = newest.ModificationTime, nil
	}
	for i := range s.step {
		s.step[i].committed = millis * datetime.MicrosPerMilli
	}
	return err
}

// commitTime is the in-commit timestamp, or else the time of the commit's file.
func (s *deltaSource) commitTime(ctx context.Context, version int64) (millis int64, err error) {
	commit, err := s.readCommit(ctx, version)
	if err != nil {
		return 0, err
	}
	if stated := gjson.GetBytes(commit.Info, "inCommitTimestamp"); stated.Exists() {
		return stated.Int(), nil
	}
	file, err := s.folder.Store.Stat(ctx, fmt.Sprintf("_delta_log/%020d.json", version))
	return file.Modified.UnixMilli(), err
}

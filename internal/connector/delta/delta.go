// Package delta is the source that reads a Delta table as a stream: its rows
// as they are at the start, and then those that each commit adds or, with changes, all that it does.
package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

const (
	fileColumn = "_file"
	latest     = "latest"
	startOver  = "run `ingest reset` to read the table anew"
)

type deltaSource struct {
	settings spec.Source
	env      source.Env
	// The starting version, unless it is the latest, and the starting time.
	version int64
	time    time.Time

	log *txlog.Log
	// folder has the columns that the query was planned over. Every file is read through it.
	folder *datafile.Folder
	start  source.Start
	at     position
	// stored is the version of the last position that went to the checkpoint, or -1 if a new one must.
	stored int64
	// end is the snapshot up to which ranges reach.
	end *txlog.Snapshot
	// step holds the files of the version that at is in, once they are known.
	step []input
	// metadata are the columns that the table does not hold, and key the places of those in changes.key.
	metadata []schema.Field
	key      []int
	// until is nil unless ranges stop at Start.Until.
	until *position
	// lastRead spares reading a commit again for its digest.
	lastRead *txlog.Commit
	// undeclared are the columns that the table has at end, and folder lacks.
	undeclared []string
}

// Open checks the settings of a delta source.
func Open(settings spec.Source, env source.Env) (source.Source, error) {
	s := &deltaSource{settings: settings, env: env}
	s.settings.StartingVersion = strings.ToLower(settings.StartingVersion)
	switch {
	case settings.StartingVersion != "" && settings.StartingTimestamp != "":
		return nil, failure.Settingf("starting_timestamp", "give starting_version or starting_timestamp, not both")
	case settings.IgnoreChanges && settings.SkipChangeCommits:
		return nil, failure.Settingf("skip_change_commits",
			"ignore_changes reads the commits that skip_change_commits leaves out; keep one of them")
	case settings.StartingTimestamp != "":
		micros, ok := datetime.ParseTimestamp([]byte(settings.StartingTimestamp), env.Zone)
		if !ok {
			return nil, failure.Settingf("starting_timestamp", "%q is not a time; write it as in 2025-03-01T10:00:00Z",
				settings.StartingTimestamp)
		}
		s.time = time.UnixMicro(micros)
	case settings.StartingVersion != "" && s.settings.StartingVersion != latest:
		var err error
		s.version, err = strconv.ParseInt(settings.StartingVersion, 10, 64)
		if err != nil || s.version < 0 {
			return nil, failure.Settingf("starting_version",
				"starting_version is %q; write a version's number, or latest", settings.StartingVersion)
		}
	}
	return s, nil
}

func (s *deltaSource) Columns(ctx context.Context) (data, metadata []schema.Field, err error) {
	if s.log, err = txlog.Open(ctx, storage.WithSettings(s.settings.Path, s.settings.S3), s.env.Log); err != nil {
		return nil, nil, err
	}
	head, err := s.log.Refresh(ctx)
	if err == nil {
		s.folder, err = datafile.FolderOf(ctx, s.log, head)
	}
	if failure.IsPermanent(err) {
		return nil, nil, failure.Settingf("path", "%w", err)
	} else if err != nil {
		return nil, nil, err
	}
	s.folder.PartitionZone = s.partitionZone()
	if schema.Index(s.folder.Fields, fileColumn) < 0 {
		metadata = []schema.Field{{Name: fileColumn, Type: schema.Of(schema.String)}}
	}
	if s.readsChanges() {
		metadata = append(metadata, changeColumns...)
		err = s.findKey()
	}
	s.metadata = metadata
	return deltaschema.Plain(s.folder.Fields), metadata, err
}

// partitionZone is nil if the job's own zone gives reason to doubt that the writer's was UTC.
func (s *deltaSource) partitionZone() *time.Location {
	if s.settings.PartitionTimezone != nil {
		return s.settings.PartitionTimezone
	}
	epoch := time.Unix(0, 0).In(cmp.Or(s.env.Zone, time.UTC))
	_, offset := epoch.Zone()
	_, nextChange := epoch.ZoneBounds()
	if offset == 0 && nextChange.IsZero() {
		return time.UTC
	}
	return nil
}

func (s *deltaSource) Resume(ctx context.Context, from source.Start) error {
	err := s.findPosition(ctx, from)
	if err == nil && from.Moved && from.Offset != nil {
		err = s.checkMove(ctx)
	}
	if err == nil && from.Until != nil {
		err = s.resumeUntil(ctx)
	}
	return err
}

func (s *deltaSource) findPosition(ctx context.Context, from source.Start) error {
	s.start = from
	if from.Offset == nil {
		return s.begin(ctx, s.log.Head())
	}
	err := json.Unmarshal(from.Offset, &s.at)
	if err != nil || s.at.TableID == "" || s.at.Version < 0 || s.at.Index < 0 {
		return failure.Permanentf("the checkpoint's position is not that of a delta source; %s", startOver)
	}
	s.stored = s.at.Version
	return nil
}

// begin finds a new job's first position.
func (s *deltaSource) begin(ctx context.Context, head *txlog.Snapshot) (err error) {
	s.at, s.stored = position{TableID: head.Metadata().ID, Version: s.version}, -1
	switch {
	case s.settings.StartingVersion == latest:
		s.at.Version = head.Version() + 1
	case s.settings.StartingTimestamp != "":
		s.at.Version, err = s.versionFrom(ctx)
	case s.settings.StartingVersion == "":
		s.at.Version, s.at.InSnapshot, s.stored = head.Version(), true, head.Version()
	case s.version > head.Version()+1:
		err = failure.Settingf("starting_version", "starting_version is %d, but the latest version of %s is %d",
			s.version, s.log, head.Version())
	}
	return err
}

func (s *deltaSource) versionFrom(ctx context.Context) (int64, error) {
	version, err := s.log.VersionFrom(ctx, s.time)
	if err != nil || version == 0 {
		return version, err
	}
	_, err = s.log.Read(ctx, version-1)
	if errors.Is(err, fs.ErrNotExist) {
		err = failure.Settingf("starting_timestamp",
			"the log of %s has been cleaned up to version %d, which is later than starting_timestamp; "+
				"set starting_version: %[2]d, or remove the key to read the whole table", s.log, version)
	}
	return version, err
}

// sample moves the end to the latest version, if the table is still the one that the job reads.
func (s *deltaSource) sample(ctx context.Context) error {
	head, err := s.log.Refresh(ctx)
	if err != nil {
		return err
	}
	if s.end == nil && s.start.Offset == nil && s.until == nil && s.at.InSnapshot {
		// Nothing has been read, so a commit since Columns is no change to pass on.
		s.at.Version, s.stored = head.Version(), head.Version()
	}
	folder, err := datafile.FolderOf(ctx, s.log, head)
	if err != nil {
		return err
	}
	if err := s.checkHasRead(head, s.at.TableID, s.at.Version-1); err != nil {
		return err
	}
	if path := firstChanged(s.data(), s.folder.Layout, folder.Layout); path != "" {
		return failure.Permanentf("column %s of %s was dropped, renamed or given another type, by version %d; "+
			"make the query fit the new schema, and run the job again", path, s.log, head.Version())
	}
	s.end, s.undeclared = head, addedColumns(s.folder.Fields, folder.Fields)
	return nil
}

// checkHasRead fails unless the table is the one with that id, and still has the version that the job has read.
func (s *deltaSource) checkHasRead(head *txlog.Snapshot, tableID string, version int64) error {
	switch {
	case head.Metadata().ID != tableID:
		return failure.Permanentf("the table at %s has the id %s, but this job has been reading %s: "+
			"it was replaced; %s", s.log, head.Metadata().ID, tableID, startOver)
	case version > head.Version():
		return failure.Permanentf("%s is at version %d, but this job has read version %d: its log was cut back; %s",
			s.log, head.Version(), version, startOver)
	default:
		return nil
	}
}

// data returns the wanted columns that the table holds.
func (s *deltaSource) data() []schema.Field {
	return slices.DeleteFunc(slices.Clone(s.start.Wanted), func(field schema.Field) bool {
		return schema.Index(s.metadata, field.Name) >= 0
	})
}

// firstChanged returns the first wanted column or field that is not stored after as it was before, or "".
func firstChanged(wanted []schema.Field, before, after *deltaschema.Layout) string {
	var compare func(wanted, was, is, declared []schema.Field, parent string) string
	compare = func(wanted, was, is, declared []schema.Field, parent string) string {
		for i, field := range wanted {
			path := deltaschema.Path(parent, field.Name)
			place := schema.Index(declared, field.Name)
			if place < 0 || was[i].Name != is[i].Name {
				return path
			}
			t := declared[place].Type
			if t.Kind != field.Type.Kind || t.Precision != field.Type.Precision || t.Scale != field.Type.Scale {
				return path
			}
			if inner := compare(field.Type.Fields, was[i].Type.Fields, is[i].Type.Fields, t.Fields, path); inner != "" {
				return inner
			}
		}
		return ""
	}
	return compare(wanted, before.ToRead(wanted), after.ToRead(wanted), after.Fields, "")
}

func (*deltaSource) Committed(context.Context, json.RawMessage) {}

func (*deltaSource) Close() {}

// addedColumns names the columns that a table has gained since the query was planned.
func addedColumns(planned, now []schema.Field) []string {
	return slices.DeleteFunc(schema.Names(now), func(name string) bool { return schema.Index(planned, name) >= 0 })
}

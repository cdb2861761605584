package compaction

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/txlog"
)

// ErrShortRetention means that Vacuum was asked to keep less than the table promises its readers.
var ErrShortRetention = errors.New("the retention is shorter than the table's delta.deletedFileRetentionDuration")

// VacuumOptions say what Vacuum keeps. The zero value keeps what the table's properties ask for.
type VacuumOptions struct {
	// Retention replaces the table's delta.deletedFileRetentionDuration.
	Retention *time.Duration
	// Force allows a Retention that is shorter than the table's.
	Force bool
	// DryRun deletes nothing.
	DryRun bool
}

// Vacuumed is what Vacuum deleted, or would have.
type Vacuumed struct {
	// Files are relative to the table's folder.
	Files []string
	Bytes int64
}

// Vacuum deletes the files in a table's folder that no version within the
// retention needs. It leaves hidden files and folders, tables and streaming
// checkpoints inside the folder, and files that a writer of package table may yet commit.
func Vacuum(ctx context.Context, log *txlog.Log, options VacuumOptions) (Vacuumed, error) {
	began := time.Now()
	folder, judge, err := newJudge(ctx, log, options, began)
	if err != nil {
		return Vacuumed{}, err
	}
	var unneeded []storage.Object
	var guests []string
	for object, err := range folder.Store.List(ctx, "", "") {
		if err != nil {
			return Vacuumed{}, err
		}
		guest := guestFolder(object.Name)
		if guest != "" && !slices.Contains(guests, guest) {
			guests = append(guests, guest)
		}
		if judge.isUnneeded(object) {
			unneeded = append(unneeded, object)
		}
	}
	// The listing takes a while, and a commit or a RESTORE may have claimed some of these since.
	_, judge, err = newJudge(ctx, log, options, began)
	if err != nil {
		return Vacuumed{}, err
	}
	var result Vacuumed
	for _, object := range unneeded {
		holdsObject := func(guest string) bool { return strings.HasPrefix(object.Name, guest) }
		if judge.isUnneeded(object) && !slices.ContainsFunc(guests, holdsObject) {
			result.Files = append(result.Files, object.Name)
			result.Bytes += object.Size
		}
	}
	if options.DryRun {
		return result, nil
	}
	if len(result.Files) > 0 {
		err = folder.Store.Delete(ctx, result.Files...)
	}
	return result, errors.Join(err, storage.RemoveAbandoned(folder.Store, began.Add(-2*datafile.CommitWindow)))
}

// guestFolder returns the folder of the table, or of the checkpoint (ours or Spark's), whose log a file is part of.
// For any other file it returns "".
func guestFolder(name string) string {
	for _, log := range []string{"/_delta_log/", "/offsets/"} {
		if guest, _, found := strings.Cut(name, log); found {
			return guest + "/"
		}
	}
	return ""
}

// judge decides from one snapshot which files are needed.
type judge struct {
	now, cutoff time.Time
	// needed says, for each file that the log knows, whether it must stay.
	needed map[string]bool
	// elsewhere holds the base names of needed files with absolute paths, which may lead back into the folder.
	elsewhere  map[string]bool
	partitions []string
	pending    func(name string, age time.Duration) bool
}

func newJudge(
	ctx context.Context, log *txlog.Log, options VacuumOptions, now time.Time,
) (*datafile.Folder, *judge, error) {
	s, err := log.Refresh(ctx)
	if err == nil {
		err = s.CheckWrite()
	}
	if err != nil {
		return nil, nil, err
	}
	retention, err := options.retention(s.Metadata())
	if err != nil {
		return nil, nil, err
	}
	folder, err := datafile.FolderOf(ctx, log, s)
	if err != nil {
		return nil, nil, err
	}
	j := &judge{
		now: now, cutoff: now.Add(-retention), needed: map[string]bool{}, elsewhere: map[string]bool{},
		pending: datafile.Pending(s),
	}
	for _, place := range folder.Partitions {
		j.partitions = append(j.partitions, folder.Physical[place].Name)
	}
	for file := range s.Files() {
		err = errors.Join(err, j.note(file.Path, file.DeletionVector, true))
	}
	for file := range s.Tombstones() {
		err = errors.Join(err, j.note(file.Path, file.DeletionVector, file.DeletionTimestamp > j.cutoff.UnixMilli()))
	}
	return folder, j, err
}

func (o VacuumOptions) retention(metadata txlog.Metadata) (time.Duration, error) {
	promised, err := metadata.FileRetention()
	switch {
	case err != nil || o.Retention == nil:
		return promised, err
	case *o.Retention < 0:
		return 0, failure.Permanentf("the retention cannot be negative")
	case *o.Retention < promised && !o.Force:
		return 0, failure.Permanentf(
			"%w (%g hours), so a reader of an older version, or another engine's write in progress, could lose files",
			ErrShortRetention, promised.Hours())
	default:
		return *o.Retention, nil
	}
}

func (j *judge) note(uri string, deleted *txlog.DeletionVector, needed bool) error {
	if name, relative := datafile.Decode(uri); relative {
		name = path.Clean(name)
		j.needed[name] = j.needed[name] || needed
	} else if needed {
		j.elsewhere[path.Base(name)] = true
	}
	if deleted == nil {
		return nil
	}
	uri, err := datafile.DeletionVectorPath(deleted)
	if uri == "" {
		return err
	}
	return j.note(uri, nil, needed)
}

func (j *judge) isUnneeded(object storage.Object) bool {
	needed, known := j.needed[object.Name]
	if needed || j.elsewhere[path.Base(object.Name)] || j.isHidden(object.Name) || object.Modified.After(j.cutoff) {
		return false
	}
	return known || !j.pending(object.Name, j.now.Sub(object.Modified))
}

func (j *judge) isHidden(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		column, _, isPartition := strings.Cut(part, "=")
		if (strings.HasPrefix(part, "_") || strings.HasPrefix(part, ".")) && part != "_change_data" &&
			(!isPartition || !slices.Contains(j.partitions, column)) {
			return true
		}
	}
	return false
}

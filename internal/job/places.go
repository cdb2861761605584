package job

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

func defaultCheckpoint(job *Job, output *Output) string {
	return output.Sink.Path + "/_checkpoints/" + url.PathEscape(job.Name)
}

func (d *decoder) completeCheckpoint(job *Job) {
	job.StateDir = d.resolvePath("state_dir", job.StateDir)
	if strings.Contains(job.StateDir, "://") {
		d.report("state_dir",
			"state_dir is a cache on a local disk, and cannot be a URL; give a folder, or leave it out")
	}
	job.Checkpoint = d.resolvePath("checkpoint", job.Checkpoint)
	switch {
	case job.Checkpoint != "" || len(job.Outputs) == 0:
	case len(job.Outputs) > 1:
		d.reportMissingCheckpoint(job)
	case job.Outputs[0].Sink.Type == "delta":
		job.Checkpoint = defaultCheckpoint(job, job.Outputs[0])
	case job.Outputs[0].Sink.Type != "":
		d.report(job.Outputs[0].KeyOf("sink"),
			`a %s sink needs a checkpoint; add one at the top level, as in "checkpoint: ./checkpoint"`,
			job.Outputs[0].Sink.Type)
	}
	job.Rejects.Path = cmp.Or(d.resolvePath("rejects.path", job.Rejects.Path), job.Checkpoint+"/rejects")
	for _, output := range job.Outputs {
		switch output.Sink.Path {
		case "":
		case job.Checkpoint:
			d.report("checkpoint", "the checkpoint cannot be the table's own folder; keep it under _checkpoints there")
		case job.Rejects.Path:
			d.report("rejects.path", "the rejects table cannot be the output table; give it a folder of its own")
		}
	}
}

func (d *decoder) reportMissingCheckpoint(job *Job) {
	var defaults strings.Builder
	for _, output := range job.Outputs {
		if output.Sink.Type == "delta" {
			defaults.WriteString("\n  if it has run with " + output.Name + " alone, write checkpoint: ")
			defaults.WriteString(defaultCheckpoint(job, output))
		}
	}
	d.report("outputs", "a job with several outputs needs a checkpoint; add one at the top level%s", &defaults)
}

// CheckpointKey returns the key that decides where the checkpoint is.
func (j *Job) CheckpointKey() string {
	if j.file.has("checkpoint") || len(j.Outputs) == 0 {
		return "checkpoint"
	}
	return j.Outputs[0].KeyOf("sink.path")
}

// checkSinksDiffer refuses two outputs into one table or topic, which holds one mark for the job.
func (d *decoder) checkSinksDiffer(job *Job) {
	for i, output := range job.Outputs {
		for _, earlier := range job.Outputs[:i] {
			if isSameSink(earlier.Sink, output.Sink) {
				d.report(output.KeyOf("sink"), "the outputs %s and %s write to one place; "+
					"give each a table or topic of its own, or make them one output with UNION ALL", earlier.Name,
					output.Name)
			}
		}
	}
}

func isSameSink(a, b spec.Sink) bool {
	switch {
	case a.Type != b.Type:
		return false
	case a.Path != "" && b.Path != "":
		nested := strings.HasPrefix(a.Path+"/", b.Path+"/") || strings.HasPrefix(b.Path+"/", a.Path+"/")
		return nested && (!storage.IsS3(a.Path) || endpointOf(a.S3) == endpointOf(b.S3))
	case a.Topic != "":
		isShared := func(broker string) bool { return slices.Contains(b.Brokers, broker) }
		return a.Topic == b.Topic && slices.ContainsFunc(a.Brokers, isShared)
	case a.Table != "":
		return tableOf(a) == tableOf(b)
	default:
		return false
	}
}

// tableOf names a database table without what two ways to reach it may differ in.
func tableOf(sink spec.Sink) string {
	database := string(sink.URL)
	table := strings.ToLower(strings.NewReplacer(`"`, "", "`", "").Replace(sink.Table))
	defaultSchema := "public"
	if parsed, err := url.Parse(database); err == nil && parsed.Host != "" {
		database = parsed.Host + parsed.Path
		if sink.Type == "mysql" {
			defaultSchema = strings.TrimPrefix(parsed.Path, "/")
		}
	}
	return database + " " + strings.TrimPrefix(table, defaultSchema+".")
}

// ownPlace is somewhere that a job writes.
type ownPlace struct {
	key, path string
	s3        *spec.S3
	vacuumed  bool
}

func (j *Job) ownPlaces() (places []ownPlace) {
	for _, o := range j.Outputs {
		places = append(places, ownPlace{o.KeyOf("sink.path"), o.Sink.Path, o.Sink.S3, o.Sink.AutoVacuum})
	}
	return append(places,
		ownPlace{"checkpoint", j.Checkpoint, j.S3For(j.Checkpoint), false},
		ownPlace{"rejects.path", j.Rejects.Path, j.S3For(j.Rejects.Path), j.VacuumsRejects()})
}

// VacuumsRejects reports whether the rejects table is vacuumed, which it is if any output is.
func (j *Job) VacuumsRejects() bool {
	return slices.ContainsFunc(j.Outputs, func(o *Output) bool { return o.Sink.AutoVacuum })
}

// separateInput keeps a job from feeding on what it writes, and from vacuuming its input.
func (d *decoder) separateInput(job *Job, source *Source) {
	source.Own = []string{filepath.Join(d.folder, filepath.Base(d.name))}
	for _, e := range d.entries {
		if e.in != nil {
			source.Own = append(source.Own, e.in.name)
		}
	}
	for _, own := range job.ownPlaces() {
		onOtherServer := storage.IsS3(own.path) && endpointOf(own.s3) != endpointOf(source.S3)
		if own.path == "" || onOtherServer {
			continue
		}
		source.Own = append(source.Own, own.path)
		switch {
		case own.path == source.Path:
			d.report(own.key, "%s is also %s.path, so the job would read what it writes; give it a folder of its own",
				own.key, source.Key)
		case own.vacuumed && source.Type == "files" && strings.HasPrefix(source.Path, own.path+"/"):
			d.report(own.key, "%s.path lies under %s, where auto_vacuum would delete its files; "+
				"give the table a folder of its own", source.Key, own.key)
		}
	}
}

func endpointOf(settings *spec.S3) string {
	if settings == nil {
		return ""
	}
	return settings.Endpoint
}

// resolvePath makes a path absolute, or checks a cloud's URL.
func (d *decoder) resolvePath(key, path string) string {
	scheme, rest, isURL := strings.Cut(path, "://")
	switch address, isCloud := storage.CloudURL(path); {
	case path == "":
		return ""
	case isCloud && (rest == "" || rest[0] == '/'):
		d.report(key, "%s names no bucket; write %s://bucket/folder", key, scheme)
		return address
	case isCloud:
		return strings.TrimRight(address, "/")
	case isURL && scheme == "file":
		path = rest
	case isURL:
		d.report(key, "%s: %s:// is not supported; use a local path, %s", key, scheme, storage.Schemes)
	}
	return d.localPath(key, path)
}

var windowsRoot = regexp.MustCompile(`^(?:[A-Za-z]:[\\/]|\\\\)`)

// localPath makes a path absolute. One with only backslashes was written on Windows.
func (d *decoder) localPath(key, path string) string {
	if windowsRoot.MatchString(path) {
		d.report(key, "%s is a place on Windows; give the path as this machine sees it, or from the job file's folder",
			key)
	}
	if !strings.Contains(path, "/") {
		path = strings.ReplaceAll(path, `\`, "/")
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(d.folder, path)
}

// layered lays a source's or sink's own settings over the job's.
func layered(shared, own *spec.S3) *spec.S3 {
	if shared == nil || own == nil {
		return cmp.Or(own, shared)
	}
	return &spec.S3{
		Endpoint:   cmp.Or(own.Endpoint, shared.Endpoint),
		Region:     cmp.Or(own.Region, shared.Region),
		PathStyle:  cmp.Or(own.PathStyle, shared.PathStyle),
		RoleARN:    cmp.Or(own.RoleARN, shared.RoleARN),
		ExternalID: cmp.Or(own.ExternalID, shared.ExternalID),
		KMSKeyID:   cmp.Or(own.KMSKeyID, shared.KMSKeyID),
	}
}

// S3For returns the settings for the checkpoint or the rejects table at path:
// those of the first sink that shares its bucket, and otherwise the job's.
func (j *Job) S3For(path string) *spec.S3 {
	for _, output := range j.Outputs {
		sink := &output.Sink
		if storage.IsS3(path) && storage.RootOf(path) == storage.RootOf(sink.Path) {
			return sink.S3
		}
	}
	return j.S3
}

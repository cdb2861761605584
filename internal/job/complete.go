package job

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

var requiredForType = map[string]map[string][]string{
	"source": {"kafka": {"brokers"}, "files": {"path"}, "delta": {"path"}, "socket": {"address"}},
	"sink":   {"delta": {"path"}, "postgres": {"url", "table"}, "mysql": {"url", "table"}, "kafka": {"brokers", "topic"}},
}

// complete checks what no single key can, and fills in the defaults that depend on other keys.
func (d *decoder) complete(job *Job) {
	d.require("", "name", "source", "sink")
	d.checkName(job.Name)
	d.completeSource("source", &job.Source, job.S3)
	for _, name := range slices.Sorted(maps.Keys(job.Lookups)) {
		d.completeLookup(job, name)
	}
	d.require("sink", "type")
	d.require("sink", requiredForType["sink"][job.Sink.Type]...)
	job.Sink.Path = d.resolvePath("sink.path", job.Sink.Path)
	job.Sink.S3 = layered(job.S3, job.Sink.S3)
	d.completeCheckpoint(job)
	d.separateInput(job)
	if job.Sink.Shared && job.OutputMode == spec.Complete && job.Sink.Type != "kafka" {
		d.report("sink.shared", "complete mode replaces every row, another job's too, so its sink cannot be shared; use update mode, or a table of its own")
	}
	if watermark := job.Watermark; watermark != nil {
		d.require("watermark", "column", "delay")
		job.Source.EventTime = watermark.Column
		watermark.MaxFuture = cmp.Or(watermark.MaxFuture, new(24*time.Hour))
	} else if len(job.Dedupe) > 0 {
		d.report("dedupe", "dedupe needs a watermark, whose delay says how long a key is remembered; add one")
	}
}

// require reports the keys that a section lacks, unless a misspelling there may be the cause.
func (d *decoder) require(section string, names ...string) {
	if section != "" && !d.has(section) {
		return
	}
	for _, name := range names {
		key := strings.TrimPrefix(section+"."+name, ".")
		explained := slices.ContainsFunc(d.problems, func(p *problem) bool {
			return strings.Contains(p.err.Error(), `"`+name+`"`) || p.at == d.entries[key].key || p.at == d.entries[section].key
		})
		if e, given := d.entries[key]; !given && !explained {
			d.report(section, "%s is missing; add it", key)
		} else if given && !explained && e.value != (place{}) && d.isBlank(e) {
			d.report(key, "%s is empty; give it a value", key)
		}
	}
}

func (d *decoder) isBlank(e entry) bool {
	text, _, _ := expand(e.written) // An unset variable has been reported.
	return strings.TrimSpace(text) == ""
}

func (d *decoder) checkName(name string) {
	const longest = 128
	if len(name) > longest || name == "." || name == ".." || strings.ContainsFunc(name, unicode.IsControl) {
		d.report("name", "name must be one line of at most %d bytes, and not only dots", longest)
	}
}

func (d *decoder) completeSource(section string, source *spec.Source, shared *spec.S3) {
	d.require(section, "type")
	d.require(section, requiredForType["source"][source.Type]...)
	source.Path = d.resolvePath(section+".path", source.Path)
	source.S3 = layered(shared, source.S3)
}

func (d *decoder) completeLookup(job *Job, name string) {
	lookup, section := job.Lookups[name], "lookups."+name
	if strings.EqualFold(name, "source") {
		d.report(section, `a lookup cannot be named "source", which is the stream; rename it`)
	}
	for other := range job.Lookups {
		if other < name && strings.EqualFold(other, name) {
			d.report(section, "the lookups %s and %s are one name to a query, which ignores letter case; rename one", other, name)
		}
	}
	for _, key := range []string{section + ".starting_version", section + ".starting_timestamp"} {
		if d.has(key) {
			d.report(key, "%s is for streams, and a lookup is the whole of its table's latest version; remove it", key)
		}
	}
	if lookup.Type != "" && lookup.Type != "files" && lookup.Type != "delta" {
		d.report(section+".type", "a lookup's type is files or delta, not %s", lookup.Type)
		return
	}
	d.completeSource(section, &lookup.Source, job.S3)
	job.Lookups[name] = lookup
}

func (d *decoder) completeCheckpoint(job *Job) {
	job.Checkpoint = d.resolvePath("checkpoint", job.Checkpoint)
	switch {
	case job.Checkpoint == "" && job.Sink.Type == "delta":
		job.Checkpoint = job.Sink.Path + "/_checkpoints/" + url.PathEscape(job.Name)
	case job.Checkpoint == "" && job.Sink.Type != "":
		d.report("sink", "a %s sink needs a checkpoint; add one at the top level, as in \"checkpoint: ./checkpoint\"", job.Sink.Type)
	case job.Checkpoint != "" && job.Checkpoint == job.Sink.Path:
		d.report("checkpoint", "the checkpoint cannot be the table's own folder; remove the key to keep it under _checkpoints there")
	}
	job.Rejects.Path = cmp.Or(d.resolvePath("rejects.path", job.Rejects.Path), job.Checkpoint+"/rejects")
	if job.Rejects.Path == job.Sink.Path {
		d.report("rejects.path", "the rejects table cannot be the output table; give it a folder of its own")
	}
}

// separateInput keeps a job from feeding on what it writes, and from vacuuming its input.
func (d *decoder) separateInput(job *Job) {
	source := &job.Source
	source.Own = []string{filepath.Join(d.folder, filepath.Base(d.name))}
	for _, own := range []struct {
		key, path string
		s3        *spec.S3
	}{
		{"sink.path", job.Sink.Path, job.Sink.S3},
		{"checkpoint", job.Checkpoint, job.S3For(job.Checkpoint)},
		{"rejects.path", job.Rejects.Path, job.S3For(job.Rejects.Path)},
	} {
		if own.path == "" || storage.IsS3(own.path) && endpointOf(own.s3) != endpointOf(source.S3) {
			continue
		}
		source.Own = append(source.Own, own.path)
		if own.path == source.Path {
			d.report(own.key, "%s is also source.path, so the job would read what it writes; give it a folder of its own", own.key)
		} else if job.Sink.AutoVacuum && own.key != "checkpoint" && source.Type == "files" && strings.HasPrefix(source.Path, own.path+"/") {
			d.report(own.key, "source.path lies under %s, where auto_vacuum would delete its files; give the table a folder of its own", own.key)
		}
	}
}

func endpointOf(settings *spec.S3) string {
	if settings == nil {
		return ""
	}
	return settings.Endpoint
}

// resolvePath makes a path absolute, or checks an S3 URL.
func (d *decoder) resolvePath(key, path string) string {
	scheme, rest, isURL := strings.Cut(path, "://")
	switch {
	case path == "":
		return ""
	case isURL && (scheme == "s3" || scheme == "s3a"):
		if rest == "" || rest[0] == '/' {
			d.report(key, "%s names no bucket; write s3://bucket/folder", key)
		}
		return "s3://" + strings.TrimRight(rest, "/")
	case isURL && scheme == "file":
		path = rest
	case isURL:
		d.report(key, "%s: %s:// is not supported; use a local path or s3://", key, scheme)
	}
	return d.localPath(key, path)
}

var windowsRoot = regexp.MustCompile(`^(?:[A-Za-z]:[\\/]|\\\\)`)

// localPath makes a path absolute. One with only backslashes was written on Windows.
func (d *decoder) localPath(key, path string) string {
	if windowsRoot.MatchString(path) {
		d.report(key, "%s is a place on Windows; give the path as this machine sees it, or from the job file's folder", key)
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
// the sink's if they share its bucket, and otherwise the job's.
func (j *Job) S3For(path string) *spec.S3 {
	bucket := func(path string) string {
		name, _, _ := strings.Cut(strings.TrimPrefix(path, "s3://"), "/")
		return name
	}
	if storage.IsS3(path) && storage.IsS3(j.Sink.Path) && bucket(path) == bucket(j.Sink.Path) {
		return j.Sink.S3
	}
	return j.S3
}

// Package infer drafts a job from a sample of its input.
//
// It settles the format (format.go) and, where the data carries none, the schema
// (shape.go, values.go). It then reads the sample again as the job would
// (sample.go), to find the event time and its disorder (time.go, log.go, delay.go),
// and writes the job file (write.go).
package infer

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// The variables that a job names in place of its credentials.
const (
	KafkaUsername    = "KAFKA_USERNAME"
	KafkaPassword    = "KAFKA_PASSWORD"
	RegistryUsername = "SCHEMA_REGISTRY_USERNAME"
	RegistryPassword = "SCHEMA_REGISTRY_PASSWORD"
)

// Request says what to draft a job for.
type Request struct {
	// Source is a kafka source or a files source, which may turn out to be a Delta table.
	// Its paths are absolute. What it says about the format is not guessed.
	Source spec.Source
	// Time is the dotted name of the event time, if the user chose one.
	Time string
	// Key is the primary key of the table that Debezium's events are about, if the user named it.
	Key []string
	// Folder is where the job file is likely to be saved.
	Folder string
}

// draft is what is known of the job so far.
type draft struct {
	Request
	// The notes are comments for those keys of the source.
	pathNote, keyNote string
	schemaNotes       []string
	columns           []schema.Field
	// folders name further columns.
	folders []decode.Folder
	// records counts the sample, malformed ones included.
	records, malformed int
	// time is nil if nothing in the data looks like one.
	time *eventTime
	// besideInput is set if the job file and its table would lie among the input.
	besideInput bool
	name        string
}

// Job returns the text of a job file that counts the source's records by window, or mirrors a table
// from its changes.
func Job(ctx context.Context, request Request) (string, error) {
	d := &draft{Request: request, name: nameOf(request.Source)}
	for _, step := range []func(context.Context) error{d.findFormat, d.findChanges, d.findSchema, d.findTime} {
		if err := step(ctx); err != nil {
			return "", err
		}
	}
	return d.write(), nil
}

var notInNames = regexp.MustCompile(`[^\pL\pN_]+`)

// nameOf names the job after its topic, or the last plain part of its path.
func nameOf(settings spec.Source) string {
	const longest = 30
	name := strings.Join(settings.Topics, "-")
	for part := range strings.SplitSeq(filepath.ToSlash(settings.Path), "/") {
		stem, _, _ := strings.Cut(path.Base(part), ".")
		if stem != "" && !strings.ContainsAny(part, "*?[{") {
			name = stem
		}
	}
	letters := []rune(strings.ToLower(notInNames.ReplaceAllString(name, "-")))
	return cmp.Or(strings.Trim(string(letters[:min(len(letters), longest)]), "-_"), "events")
}

// findTime reads the sample as the job will.
func (d *draft) findTime(ctx context.Context) (err error) {
	var candidates []*eventTime
	var firstFault string
	err = read(ctx, d.Source, func(data, metadata []schema.Field) (wanted []schema.Field) {
		d.columns = data
		candidates, wanted = d.candidatesAmong(data, metadata)
		return wanted
	}, func(block *source.Block) {
		d.records += block.Read - block.Tombstones
		d.malformed += len(block.Malformed)
		if firstFault == "" && len(block.Malformed) > 0 {
			firstFault = block.Malformed[0].Detail
		}
		for _, candidate := range candidates {
			candidate.observe(block)
		}
	})
	if err != nil {
		return err
	}
	if strings.Contains(firstFault, cell.ErrNotUTF8.Error()+"; name its encoding") {
		return failure.Permanentf("the text is not UTF-8; name its encoding, such as --encoding windows-1252")
	}
	if 2*d.malformed > d.records {
		return failure.Permanentf("%d of %d records cannot be read as %s: %s",
			d.malformed, d.records, d.Source.Format, firstFault)
	}
	if d.Source.Changes != nil {
		return nil
	}
	d.time, err = chooseTime(candidates, d.Time, d.records-d.malformed)
	return err
}

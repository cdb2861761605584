package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/internal/spec/lineage"
)

// Loss is what a source no longer holds of what the job read.
type Loss struct {
	// Records are missing of the Read ones.
	Records, Read int64
	// Files counts those that are gone or cut short, and Example names one, if the job keeps their names.
	Files   int64
	Example string
	// Trimmed says that a topic has lost its oldest records, whether or not the job read them.
	Trimmed bool
}

// Any reports whether something that the job read is known to be missing.
func (l Loss) Any() bool { return l.Records > 0 || l.Files > 0 }

// Plus adds up the losses of two sources.
func (l Loss) Plus(o Loss) Loss {
	return Loss{
		Records: l.Records + o.Records, Read: l.Read + o.Read, Files: l.Files + o.Files,
		Example: cmp.Or(l.Example, o.Example), Trimmed: l.Trimmed || o.Trimmed,
	}
}

func (l Loss) String() string {
	records := fmt.Sprintf("%s of the %s", words.Number(l.Records), words.Count(l.Read, "record"))
	files := words.Count(l.Files, "file")
	if l.Example != "" {
		files += " (the first is " + l.Example + ")"
	}
	switch {
	case !l.Any():
		return "the source may have lost records that the job read"
	case l.Files == 0:
		return "the source has lost " + records + " that the job read"
	case l.Records == 0:
		return "the source has lost " + files + " that the job read"
	default:
		return "the source has lost " + records + " that the job read, in " + files
	}
}

// lossFinder follows a pass for what is missing from it.
type lossFinder struct {
	*order
	history History
	end     boundary
	// held counts the records of the pass that the job has read.
	held int64
}

func (f *lossFinder) add(block *datedBlock, info *partInfo) {
	for record := range block.Read {
		if f.isBefore(block.place(record), info, f.end) {
			f.held++
		}
	}
}

// missingFiles marks, for each file that the job read, whether it is gone or smaller now.
func (f *lossFinder) missingFiles() (missing []bool, anyDiffers bool) {
	sizes := map[string]int64{}
	for _, now := range f.listed {
		sizes[now.name] = now.size
	}
	for _, was := range f.read {
		missing = append(missing, sizes[was.name] < was.size)
		anyDiffers = anyDiffers || sizes[was.name] != was.size
	}
	return missing, anyDiffers
}

// tableLoss is a source that can tell its own loss from its log.
type tableLoss interface {
	Lost(ctx context.Context, end json.RawMessage, read int64) (int64, error)
}

func (f *lossFinder) loss(ctx context.Context, p *pass) (Loss, error) {
	l := Loss{Read: f.history.Read, Records: max(f.history.Read-f.held, 0), Trimmed: len(p.Trimmed) > 0}
	switch {
	case f.history.End == nil:
	case f.sourceType == "delta":
		input, err := p.source.open(ctx, p.source.Settings, p.source.Zone)
		if err != nil {
			return l, err
		}
		defer input.Close()
		if table, ok := input.Source.(tableLoss); ok {
			l.Records, err = table.Lost(ctx, f.history.End, l.Read)
		}
		return l, err
	case f.sourceType == "files":
		missing, anyDiffers := f.missingFiles()
		l.Files = int64(max(f.end.Files-len(f.read), 0))
		for i, isMissing := range slices.Backward(missing) {
			if isMissing {
				l.Files, l.Example = l.Files+1, f.read[i].name
			}
		}
		// The same files give another number of records only after an edit of their format.
		if l.Files == 0 && !anyDiffers {
			l.Records = 0
		}
	}
	return l, nil
}

// Loss reads the whole source, and decodes no field.
func (s *Source) Loss(ctx context.Context, h History) (Loss, error) {
	p, err := s.begin(ctx, lineage.Dating{}, nil)
	if err != nil {
		return Loss{}, err
	}
	f := &lossFinder{order: newOrder(s.Settings.Type, p, h), history: h, end: h.boundary()}
	if err := p.each(ctx, func(block *datedBlock) { f.add(block, f.enter(block)) }); err != nil {
		return Loss{}, err
	}
	return f.loss(ctx, p)
}

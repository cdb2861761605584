package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// runsOf cuts records into blocks, each of one file or partition, and for the same outputs.
func runsOf(records []rejectedRecord) (runs [][]rejectedRecord) {
	const longest = 4096
	for start, end := 0, 0; start < len(records); start = end {
		first := &records[start]
		isAlike := func(r *rejectedRecord) bool {
			return r.Topic == first.Topic && r.Partition == first.Partition && r.File == first.File &&
				r.passesDedupe == first.passesDedupe && slices.Equal(r.outputs, first.outputs)
		}
		for end < min(len(records), start+longest) && isAlike(&records[end]) {
			end++
		}
		runs = append(runs, records[start:end])
	}
	return runs
}

// wantedBy returns the columns that the outputs of a run read.
func (p *Pipeline) wantedBy(s *Source, run []rejectedRecord) []schema.Field {
	var outputs []*Output
	for _, index := range run[0].outputs {
		outputs = append(outputs, p.Outputs[index])
	}
	return s.Wanted(outputs)
}

// withoutUndecodable counts and drops the records of a source that no longer say all that their outputs read.
func (p *Pipeline) withoutUndecodable(
	ctx context.Context, found *Rejected, s *Source,
) (kept []rejectedRecord, err error) {
	own, hasBytes := s.Input.(source.Redecoder)
	for _, run := range runsOf(found.records[s]) {
		wanted, before := p.wantedBy(s, run), len(kept)
		_, err := p.redecode(ctx, s, wanted, run[:1])
		if err != nil && !errors.Is(err, source.ErrContextGone) {
			return nil, err
		}
		for _, record := range run {
			if err == nil && (hasBytes && !own.KeepsRows() || hasColumns(record.Bytes, s.Table.Data, wanted)) {
				kept = append(kept, record)
			}
		}
		found.NotKept += int64(len(run) - (len(kept) - before))
	}
	return kept, nil
}

// hasColumns reports whether a row as JSON has those of the wanted columns that are data.
func hasColumns(row []byte, data, wanted []schema.Field) bool {
	var values map[string]json.RawMessage
	if json.Unmarshal(row, &values) != nil {
		return false
	}
	return !slices.ContainsFunc(wanted, func(field schema.Field) bool {
		return values[field.Name] == nil && schema.Index(data, field.Name) >= 0
	})
}

func (p *Pipeline) redecode(
	ctx context.Context, s *Source, wanted []schema.Field, run []rejectedRecord,
) (*source.Block, error) {
	records := make([]source.Stored, len(run))
	for i := range run {
		records[i] = run[i].Stored
	}
	if own, hasBytes := s.Input.(source.Redecoder); hasBytes {
		return own.Redecode(ctx, wanted, records)
	}
	settings := spec.Source{Format: decode.JSON, Schema: schema.DDL(slices.Concat(s.Table.Data, s.Table.Metadata))}
	if s.Type == "socket" {
		settings = s.Source.Source
	}
	format, err := decode.NewFormat(settings, source.Env{Zone: p.Job.Timezone, Log: p.Log})
	if err == nil {
		_, _, err = format.Columns(ctx)
	}
	if err != nil {
		return nil, err
	}
	return format.NewBatch(wanted, false).NewDecoder().Decode(ctx, source.BytesOf(records))
}

// ReadRejected runs the records through the engine, each to the outputs that rejected it. The engine must have
// all of the pipeline's.
func (e *Engine) ReadRejected(ctx context.Context, found *Rejected, to Reading) error {
	for _, s := range LookupsFirst(e.Pipeline.Sources) {
		runs := runsOf(found.records[s])
		input := &source.Range{Empty: len(runs) == 0, NewReader: func() source.Reader {
			return &rejectedReader{engine: e, source: s, runs: &runs}
		}}
		if err := e.Read(ctx, s, input, to); err != nil {
			return err
		}
	}
	return nil
}

// rejectedReader is a source.Reader over runs of rejected records.
type rejectedReader struct {
	engine *Engine
	source *Source
	runs   *[][]rejectedRecord
	run    []rejectedRecord
}

func (r *rejectedReader) Claim(context.Context) (bool, error) {
	if len(*r.runs) == 0 {
		return false, nil
	}
	r.run, *r.runs = (*r.runs)[0], (*r.runs)[1:]
	return true, nil
}

func (r *rejectedReader) Decode(ctx context.Context) (*source.Block, error) {
	wanted := r.engine.Pipeline.wantedBy(r.source, r.run)
	block, err := r.Narrow(ctx, wanted)
	if err == nil {
		block.Columns = source.Project(wanted, block.Columns, len(block.Records), r.engine.Wanted(r.source))
	}
	return block, err
}

func (r *rejectedReader) Narrow(ctx context.Context, wanted []schema.Field) (*source.Block, error) {
	return r.engine.Pipeline.redecode(ctx, r.source, wanted, r.run)
}

func (r *rejectedReader) Record(record int) (source.Position, []byte) {
	return r.run[record].Position, r.run[record].Bytes
}

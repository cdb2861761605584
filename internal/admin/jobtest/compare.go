package jobtest

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// compare holds an output's rows to those that the test expects, in the columns that those name.
func (t *trial) compare(ctx context.Context, output string) (Difference, error) {
	held, expected := t.sinks[output], t.Expect[output]
	fields, err := namedColumns(expected, held.columns)
	if err != nil {
		return Difference{}, err
	}
	want, err := t.readExpected(ctx, expected, fields)
	if err != nil {
		return Difference{}, err
	}
	columns, rows := held.all()
	got := t.lines(fields, source.Project(held.columns, columns, rows, fields), rows)
	return Difference{Output: output, Missing: without(want, got), Unexpected: without(got, want)}, nil
}

// namedColumns returns those of an output's that any expected row names, or all if none does.
func namedColumns(expected job.TestRows, columns []schema.Field) ([]schema.Field, error) {
	isNamed := map[string]bool{}
	for _, row := range expected.Rows {
		var values map[string]json.RawMessage
		if err := json.Unmarshal(row, &values); err != nil {
			return nil, failure.Permanent(err)
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			at := schema.Index(columns, name)
			if at < 0 {
				return nil, failure.Permanentf("the output has no column %s%s",
					name, suggest.Hint(name, schema.Names(columns)))
			}
			isNamed[columns[at].Name] = true
		}
	}
	isLeftOut := func(f schema.Field) bool { return len(isNamed) > 0 && !isNamed[f.Name] }
	return slices.DeleteFunc(slices.Clone(columns), isLeftOut), nil
}

func (t *trial) readExpected(ctx context.Context, expected job.TestRows, fields []schema.Field) ([]string, error) {
	settings := spec.Source{Type: "files", Path: expected.File, Schema: schema.DDL(fields)}
	if expected.File == "" {
		if len(expected.Rows) == 0 {
			return nil, nil
		}
		var content bytes.Buffer
		for _, row := range expected.Rows {
			content.WriteString(string(row) + "\n")
		}
		settings.Path = filepath.Join(t.folder, expected.Key+".jsonl")
		settings.Format = decode.JSON
		if err := os.WriteFile(settings.Path, content.Bytes(), 0o600); err != nil {
			return nil, err
		}
	}
	env := source.Env{Zone: t.job.Timezone, Log: slog.New(slog.DiscardHandler)}
	input, opened, err := readFile(ctx, settings, env, fields)
	if opened != nil {
		defer opened.Close()
	}
	if err != nil {
		return nil, err
	}
	defer pipeline.Release(input)
	var lines []string
	err = pipeline.EachBlock(ctx, input, func(block *source.Block, reader source.Reader) error {
		if len(block.Malformed) > 0 {
			at, _ := reader.Record(block.Malformed[0].Record)
			return failure.Permanentf("the expected row %d: %s", at.Line, block.Malformed[0].Detail)
		}
		lines = append(lines, t.lines(fields, block.Columns, len(block.Records))...)
		return nil
	})
	return lines, err
}

// lines writes rows as a test would have them.
func (t *trial) lines(fields []schema.Field, columns []*column.Vector, rows int) []string {
	lines := make([]string, rows)
	for row := range lines {
		cells := make([]string, len(fields))
		for i, field := range fields {
			cells[i] = field.Name + ": " + t.cell(columns[i], row)
		}
		lines[row] = "{" + strings.Join(cells, ", ") + "}"
	}
	return lines
}

func (t *trial) cell(v *column.Vector, row int) string {
	// The last digits of a sum depend on its order, and nobody types them.
	const floatDigits, doubleDigits = 6, 12
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		return "null"
	case kind == schema.Float:
		return strconv.FormatFloat(column.NormalizeFloat(v.Floats[row]), 'g', floatDigits, 64)
	case kind == schema.Double:
		return strconv.FormatFloat(column.NormalizeFloat(v.Floats[row]), 'g', doubleDigits, 64)
	case kind == schema.Timestamp || kind == schema.TimestampNTZ:
		return strconv.Quote(string(render.AppendText(nil, v, row, t.job.Timezone)))
	default:
		return string(render.AppendJSON(nil, v, row))
	}
}

// without returns, sorted, the lines that others has fewer times.
func without(lines, others []string) (rest []string) {
	counts := map[string]int{}
	for _, line := range others {
		counts[line]++
	}
	for _, line := range lines {
		counts[line]--
		if counts[line] < 0 {
			rest = append(rest, line)
		}
	}
	slices.Sort(rest)
	return rest
}

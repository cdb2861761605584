package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/decode"
)

// keptOfTooLarge is how much of a record past the limit goes to the rejects.
const keptOfTooLarge = 4 << 10

// cut sends a file's pieces.
func (f *feed) cut(ctx context.Context, file *file) error {
	s := f.source
	switch s.format.Name {
	case decode.Parquet:
		return f.cutParquet(ctx, file)
	case decode.Binary:
		return f.sendWhole(ctx, file)
	}
	inParts, err := s.planParts(ctx, file)
	if inParts || err != nil {
		return err
	}
	return s.folder.withContent(ctx, file, func(content io.Reader) error {
		in := &stream{file: file, content: content, piece: newPiece(file, 1)}
		split, err := s.frame(in)
		if err != nil {
			return err
		}
		return in.cut(ctx, split)
	})
}

// frame reads the start of a file, and returns the way to find its records.
func (s *files) frame(in *stream) (split splitFunc, err error) {
	switch s.format.Name {
	case decode.Protobuf:
		in.file.noLines = true
		return splitDelimited, in.fill()
	case decode.Avro:
		target := avro.Target{Schema: s.avroReader, Columns: s.format.Declared(), Connect: s.format.IsDebezium()}
		target.Outdated = in.file.Modified.After(s.avroModified)
		in.content, err = avro.OpenContainer(in.content, target)
		if err != nil {
			return nil, err
		}
		return splitJSONLine, in.fill()
	}
	in.content, in.charset = s.charset.decode(in.content), s.charset
	if err := in.fill(); err != nil {
		return nil, err
	}
	head := in.piece.data
	if err := checkIsText(head); err != nil {
		return nil, err
	}
	if in.file.isPlain {
		in.file.trial = nil // A fault in the rest costs only its record.
	}
	in.returnEndsLines = bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0
	if in.returnEndsLines {
		returnsToNewlines(head)
	}
	switch {
	case s.format.Name == decode.Text:
		return splitLine, nil
	case s.format.Name == decode.CSV:
		in.layout, err = s.format.SniffCSV(in.file.path, in.file.folders, head, in.atEOF)
		if err != nil {
			return nil, err
		}
		in.taken, in.piece.skipped = in.layout.Start, in.layout.Above
		return (&rows{in: in, format: s.format}).split, nil
	case isJSONLines(head):
		return splitJSONLine, nil
	default:
		in.documents = &documents{}
		return in.documents.split, nil
	}
}

// stream cuts content that can only be read from start to end.
type stream struct {
	file    *file
	content io.Reader
	atEOF   bool
	// piece is being filled. Its records, and what lies between them, cover the first taken bytes.
	piece *piece
	taken int
	// returnEndsLines is set for the line endings of old Macs, which spreadsheets still offer.
	returnEndsLines bool
	// documents is set where records are not lines.
	documents *documents
	// layout is how the piece's records are written, if they are CSV.
	layout  *csvscan.Layout
	charset charset
}

func returnsToNewlines(text []byte) {
	for i, c := range text {
		if c == '\r' && (i+1 == len(text) || text[i+1] != '\n') {
			text[i] = '\n'
		}
	}
}

// fill reads up to a whole piece, or doubles one that a single record has filled.
func (in *stream) fill() error {
	data := in.piece.data
	start, size := len(data), min(max(pieceSize, 2*len(data)), decode.MaxRecord+pieceSize)
	data = slices.Grow(data, size+decode.Padding-len(data))
	for len(data) < size && !in.atEOF {
		n, err := in.content.Read(data[len(data):size])
		in.atEOF = errors.Is(err, io.EOF)
		if err != nil && !in.atEOF {
			return err
		}
		data = data[:len(data)+n]
	}
	if in.returnEndsLines {
		returnsToNewlines(data[start:])
	}
	in.charset.spoilReplaced(data[max(start-utf8.UTFMax, 0):])
	in.piece.data = data
	return nil
}

func (in *stream) cut(ctx context.Context, split splitFunc) error {
	for {
		p := in.piece
		err := in.addRecords(split)
		if errors.Is(err, errNewLayout) {
			if err := in.send(ctx); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return in.rejectRest(ctx, err)
		}
		done := in.atEOF
		switch {
		case in.taken > 0:
			err = in.send(ctx)
		case len(p.data) > decode.MaxRecord:
			err = in.rejectLarge(ctx)
		case len(p.data) >= pieceSize:
			err = in.file.awaitWorker(ctx)
		}
		if err != nil || done {
			in.piece.recycle()
			return err
		}
		if err := in.fill(); err != nil {
			return err
		}
	}
}

// addRecords finds the records in the part of the piece that has not been taken.
func (in *stream) addRecords(split splitFunc) error {
	for p := in.piece; ; {
		rest := p.data[in.taken:]
		record, taken, err := split(rest, in.atEOF)
		if taken == 0 {
			return err
		}
		in.taken += taken
		if record != nil {
			p.records = append(p.records, record)
		} else if in.documents == nil {
			p.skipped += 1 + bytes.Count(rest[:taken-1], newline)
		}
	}
}

// send passes on what has been taken, and starts the next piece with the rest.
func (in *stream) send(ctx context.Context) error {
	p := in.piece
	lines := len(p.records)
	if !in.file.noLines {
		lines = bytes.Count(p.data[:in.taken], newline)
	}
	in.piece = newPiece(in.file, p.line+int64(lines))
	in.piece.data, in.taken = append(in.piece.data, p.data[in.taken:]...), 0
	if len(p.records) == 0 && p.skipped == 0 {
		p.recycle()
		return nil
	}
	p.layout = in.layout
	return in.file.send(ctx, p)
}

// sendFault makes a malformed record of the start of the piece, none of which has been taken.
func (in *stream) sendFault(ctx context.Context, fault error) error {
	p := newPiece(in.file, in.piece.line)
	p.data = append(p.data, in.piece.data[:min(len(in.piece.data), keptOfTooLarge)]...)
	p.records, p.fault = append(p.records, p.data), fault
	return in.file.send(ctx, p)
}

// rejectRest ends a file whose structure is left unfinished.
func (in *stream) rejectRest(ctx context.Context, fault error) error {
	if !errors.Is(fault, errUnfinished) {
		return fault
	}
	if err := in.send(ctx); err != nil {
		return err
	}
	return in.sendFault(ctx, fault)
}

// rejectLarge gives up on a record past the limit, and goes on after it or, in CSV, after its first line.
func (in *stream) rejectLarge(ctx context.Context) error {
	if err := in.sendFault(ctx, decode.ErrTooLarge); err != nil {
		return err
	}
	lastByte := func(data []byte) int { return bytes.IndexByte(data, '\n') }
	if in.documents != nil {
		lastByte = new(brackets).closer
	}
	for {
		if last := lastByte(in.piece.data); last >= 0 {
			in.taken = last + 1
			return nil
		}
		in.piece.line += int64(bytes.Count(in.piece.data, newline))
		in.piece.data = in.piece.data[:0]
		if in.atEOF {
			return nil
		}
		if err := in.fill(); err != nil {
			return err
		}
	}
}

// Package socket is the source that reads lines from a TCP server, such as
// `nc -lk 9999`. It is for trying things out: it cannot replay what a crash loses.
package socket

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	dialTimeout = 10 * time.Second
	blockLines  = 4096
)

type socket struct {
	address string
	log     *slog.Logger
	format  *decode.Format
	start   source.Start
	at      position
	inbox   *inbox
	// finished is set once a bounded run has taken its input.
	finished bool
}

// position only counts, since there is nothing to go back to.
type position struct {
	Lines int64 `json:"lines"`
}

// Open checks the settings of a socket source. It does no I/O.
func Open(settings spec.Source, env source.Env) (source.Source, error) {
	if _, _, err := net.SplitHostPort(settings.Address); err != nil {
		return nil, failure.Settingf("address", "a socket source needs an address such as localhost:9999")
	}
	settings.Type = "socket"
	if !slices.Contains([]string{"", decode.JSON, decode.CSV, decode.Text}, settings.Format) {
		return nil, failure.Settingf("format", "a socket carries lines, so its format is json, csv or text")
	}
	format, err := decode.NewFormat(settings, env)
	if err != nil {
		return nil, err
	}
	return &socket{address: settings.Address, log: env.Log, format: format}, nil
}

func (s *socket) Columns(ctx context.Context) (data, metadata []schema.Field, err error) {
	return s.format.Columns(ctx)
}

func (s *socket) Resume(ctx context.Context, from source.Start) error {
	if from.Until != nil {
		return failure.Permanentf("the lines that came from %s cannot be read again; use --start current", s.address)
	}
	s.start = from
	if from.Offset != nil {
		if err := json.Unmarshal(from.Offset, &s.at); err != nil {
			return failure.Permanentf("the checkpoint's position is not that of a socket source: %w", err)
		}
	}
	connection, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return fmt.Errorf("nothing answers at address %s; start a server first, such as `nc -lk PORT`: %w",
			s.address, err)
	}
	s.log.Warn("a socket cannot replay: lines that are not yet committed are lost if the job stops",
		"address", s.address)
	s.inbox = newInbox(connection, s.format.Name == decode.Text)
	return nil
}

func (s *socket) Plan(ctx context.Context) (*source.Range, error) {
	var lines [][]byte
	if !s.finished {
		var ended error
		lines, ended = s.inbox.take(ctx, s.start.Bounded)
		s.finished = s.start.Bounded
		if len(lines) == 0 && ended != nil && !s.finished {
			return nil, fmt.Errorf("the connection to %s ended: %w", s.address, ended)
		}
	}
	batch := s.format.NewBatch(s.start.Wanted, s.at.Lines == 0)
	unclaimed := &span{lines: lines, first: s.at.Lines + 1}
	s.at.Lines += int64(len(lines))
	end, err := json.Marshal(s.at)
	return &source.Range{
		Empty: len(lines) == 0, End: end, Work: int64(len(lines)), Release: batch.Close,
		NewReader: func() source.Reader {
			return &reader{address: s.address, decoder: batch.NewDecoder(), unclaimed: unclaimed}
		},
	}, err
}

func (*socket) Committed(context.Context, json.RawMessage) {}

func (s *socket) Close() {
	if s.inbox != nil {
		s.inbox.close()
		s.inbox = nil
	}
}

// span is some lines and the number of the first.
type span struct {
	lines [][]byte
	first int64
}

type reader struct {
	address string
	decoder *decode.Decoder
	// unclaimed is shared by the readers of a range.
	unclaimed *span
	claimed   span
}

func (r *reader) Claim(context.Context) (bool, error) {
	rest := *r.unclaimed
	count := min(blockLines, len(rest.lines))
	r.claimed = span{rest.lines[:count], rest.first}
	*r.unclaimed = span{rest.lines[count:], rest.first + int64(count)}
	return count > 0, nil
}

func (r *reader) Decode(ctx context.Context) (*source.Block, error) {
	return r.decodeWith(ctx, r.decoder)
}

// Narrow implements source.Narrower.
func (r *reader) Narrow(ctx context.Context, wanted []schema.Field) (*source.Block, error) {
	return r.decodeWith(ctx, r.decoder.Narrowed(wanted))
}

func (r *reader) decodeWith(ctx context.Context, decoder *decode.Decoder) (*source.Block, error) {
	block, err := decoder.Decode(ctx, r.claimed.lines)
	if err != nil {
		return nil, err
	}
	block.Work = int64(block.Read)
	return block, nil
}

func (r *reader) Record(index int) (source.Position, []byte) {
	return source.Position{File: r.address, Line: r.claimed.first + int64(index)}, r.claimed.lines[index]
}

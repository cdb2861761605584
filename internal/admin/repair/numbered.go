package repair

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/connector/source"
)

// part is a file, or a partition of a topic.
type part struct {
	file      string
	topic     string
	partition int32
}

// place names a record in every pass: by its offset, or by how many records of its file come before it.
type place struct {
	part
	number int64
}

// numberedBlock is a block with the place of each record.
type numberedBlock struct {
	*source.Block
	part    part
	numbers []int64
}

func (b numberedBlock) place(record int) place { return place{b.part, b.numbers[record]} }

// visitor sees a block, and returns the one to hand on. Visitors take turns, in source order.
type visitor func(numberedBlock) *source.Block

// numbered returns input with each block passed through the visitor of its reader.
func numbered(input *source.Range, newVisitor func() visitor) *source.Range {
	shared := &numbering{lastTurn: make(chan struct{}), counts: map[part]int64{}}
	close(shared.lastTurn)
	wrapped := *input
	wrapped.NewReader = func() source.Reader {
		return &numberingReader{Reader: input.NewReader(), numbering: shared, visit: newVisitor()}
	}
	return &wrapped
}

type numbering struct {
	// lastTurn closes when the block that was claimed last has been visited.
	lastTurn chan struct{}
	counts   map[part]int64
}

type numberingReader struct {
	source.Reader
	*numbering
	visit            visitor
	turnBefore, turn chan struct{}
	numbers          []int64
}

func (r *numberingReader) Claim(ctx context.Context) (bool, error) {
	found, err := r.Reader.Claim(ctx)
	if found {
		r.turnBefore, r.turn = r.lastTurn, make(chan struct{})
		r.lastTurn = r.turn
	}
	return found, err
}

// Decode keeps its turn after an error, so the caller must end the other readers' context.
func (r *numberingReader) Decode(ctx context.Context) (*source.Block, error) {
	block, err := r.Reader.Decode(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case <-r.turnBefore:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer close(r.turn)
	if block.Read == 0 {
		return block, nil
	}
	at, _ := r.Record(0)
	in := part{file: at.File, topic: at.Topic, partition: at.Partition}
	r.numbers = r.numbers[:0]
	for record := range block.Read {
		number := r.counts[in] + int64(record)
		if in.topic != "" {
			at, _ = r.Record(record)
			number = at.Offset
		}
		r.numbers = append(r.numbers, number)
	}
	r.counts[in] += int64(block.Read)
	return r.visit(numberedBlock{block, in, r.numbers}), nil
}

// drain decodes a range on all workers, and shows visit each block in source order.
func (s *Source) drain(ctx context.Context, input *source.Range, visit func(numberedBlock)) error {
	if input.Empty {
		return nil
	}
	var records, done int64
	counted := numbered(input, func() visitor {
		return func(block numberedBlock) *source.Block {
			visit(block)
			records, done = records+int64(block.Read), done+block.Work
			if s.Reading != nil {
				s.Reading(records, min(done, input.Work), input.Work)
			}
			return block.Block
		}
	})
	workers, ctx := errgroup.WithContext(ctx)
	var claiming sync.Mutex
	for range s.Workers {
		workers.Go(func() error {
			reader := counted.NewReader()
			for {
				claiming.Lock()
				found, err := reader.Claim(ctx)
				claiming.Unlock()
				if err != nil || !found {
					return err
				}
				if _, err := reader.Decode(ctx); err != nil {
					return err
				}
			}
		})
	}
	return workers.Wait()
}

// recordSet takes about a bit for each record.
type recordSet struct {
	words map[place]uint64
	count int64
}

func (p place) word() (place, uint64) { return place{p.part, p.number / 64}, 1 << (p.number % 64) }

func (s *recordSet) add(p place) {
	if s.words == nil {
		s.words = map[place]uint64{}
	}
	word, bit := p.word()
	s.words[word] |= bit
	s.count++
}

func (s *recordSet) has(p place) bool {
	word, bit := p.word()
	return s.words[word]&bit != 0
}

func (p part) String() string {
	if p.topic == "" {
		return p.file
	}
	return fmt.Sprintf("partition %d of %s", p.partition, p.topic)
}

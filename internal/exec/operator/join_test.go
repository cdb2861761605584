package operator_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/internal/exec/state"
)

// The stream fills many pages, which are freed and serve again. One row from far ahead holds the first for a while,
// and each third batch starts from the files.
func TestALongJoinGivesThePairsOfANestedLoop(t *testing.T) {
	const batches, each, seconds, bound = 12, 9000, 100, 30
	for _, key := range []string{"?.k", "repeat(?.k, 4)"} {
		query := fmt.Sprintf("SELECT a.v, b.v AS w FROM source a LEFT JOIN source b ON %s = %s "+
			"AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL %d SECONDS",
			strings.ReplaceAll(key, "?", "a"), strings.ReplaceAll(key, "?", "b"), bound)
		random, h := rand.New(rand.NewPCG(5, 6)), newHarness(t, query, 2)
		byKey := map[int][]event{}
		var files [2][][]byte
		for batch := range batches {
			events := make([]event, each)
			for i := range events {
				events[i] = event{second: batch*seconds + random.IntN(seconds), key: random.IntN(4000),
					value: batch*each + i}
			}
			if batch == 4 {
				events[0].second = batches * seconds
			}
			for _, e := range events {
				byKey[e.key] = append(byKey[e.key], e)
			}
			watermark := int64(batch*seconds-1) * 1e6
			h.begin(watermark)
			h.feedAtOnce(slices.Collect(slices.Chunk(events, 2500)))
			h.advance()
			h.saveJoin(&files, watermark)
			h.End()
			if batch%3 == 0 {
				h = h.reloadJoin(query, files, watermark)
			}
		}
		if held := h.firstTable().Count(state.Beginning); held.Held > 2*each || held.Bytes > 400*held.Held {
			t.Errorf("%s: the left side still holds %+v", key, held)
		}
		h.begin(state.Beginning)
		if diff := cmp.Diff(nestedLoop(byKey, bound), h.finish()); diff != "" {
			t.Errorf("%s (-want +got):\n%.1000s", key, diff)
		}
	}
}

func (h *harness) saveJoin(files *[2][][]byte, watermark int64) {
	for side, table := range h.Tables(h.Graph().Stateful()[0]) {
		var file bytes.Buffer
		_, err := table.Write(&file, false, watermark)
		h.must(err)
		files[side] = append(files[side], file.Bytes())
	}
}

func (h *harness) reloadJoin(query string, files [2][][]byte, watermark int64) *harness {
	next := newHarness(h.t, query, 3)
	next.rows = h.rows
	for side, table := range next.Tables(next.Graph().Stateful()[0]) {
		for _, file := range slices.Backward(files[side]) {
			h.must(table.Read(bytes.NewReader(file), watermark))
		}
	}
	return next
}

func nestedLoop(byKey map[int][]event, bound int) (rows []string) {
	for _, events := range byKey {
		for _, a := range events {
			before := len(rows)
			for _, b := range events {
				if b.second > a.second && b.second <= a.second+bound {
					rows = append(rows, fmt.Sprintf("%d %d ", a.value, b.value))
				}
			}
			if len(rows) == before {
				rows = append(rows, fmt.Sprintf("%d null ", a.value))
			}
		}
	}
	return slices.Sorted(slices.Values(rows))
}

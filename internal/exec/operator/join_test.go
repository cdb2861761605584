package operator_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The stream fills many pages, which are freed and serve again. One row from far ahead holds the first for a while,
// and each third batch starts from the files.
func TestALongJoinGivesThePairsOfANestedLoop(t *testing.T) {
	const batches, each, seconds, bound = 12, 9000, 100, 30
	for _, key := range []string{"?.k", "repeat(?.k, 4)"} {
		query := fmt.Sprintf("SELECT a.v, b.v AS w FROM source a LEFT JOIN source b ON %s = %s "+
			"AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL %d SECONDS",
			strings.ReplaceAll(key, "?", "a"), strings.ReplaceAll(key, "?", "b"), bound)
		random := rand.New(rand.NewPCG(5, 6))
		h := newHarness(t, query, 2)
		byKey := map[int][]event{}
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
			h.end()
			if batch%3 == 0 {
				h = h.restarted(3, ampleMemory)
			}
		}
		if held := h.counts[0]; held.Held > 2*each || held.Bytes > 400*held.Held {
			t.Errorf("%s: the left side still holds %+v", key, held)
		}
		if diff := cmp.Diff(nestedLoop(byKey, bound), h.finish()); diff != "" {
			t.Errorf("%s (-want +got):\n%.1000s", key, diff)
		}
	}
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

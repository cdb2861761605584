package lsm

import (
	"math"
	"math/bits"
	"slices"
)

// Runs of like size are merged, so an entry is written again only when its run grows severalfold. A merge goes
// through the positions in steps of about a file. After each, its output covers those before some position and
// its inputs the rest, which is a whole tree that a checkpoint can list. Batches earn the steps by what they write.

const (
	// A tree that is searched wants few runs. One that is only kept for a restart wants to be left alone.
	searchedFanIn, smallFanIn, keptFanIn = 4, 8, 32
	mostInputs                           = 64
	// smallMergeBytes need no credit.
	smallMergeBytes = 256 << 10
)

// Upkeep says how a tree is used.
type Upkeep struct {
	// IsSearched is false if the owner has all entries in memory.
	IsSearched bool
	// Held is the number of entries that count.
	Held int64
}

// MergeFresh keeps the runs of the batch under way few.
func (t *Tree) MergeFresh() error {
	for {
		start, end := t.likeSized(t.firstFresh(), len(t.runs), true)
		if start == end {
			return nil
		}
		t.beginMerge(start, end)
		if err := t.step(start, end, math.MaxInt64); err != nil {
			return err
		}
	}
}

// Merge takes the steps that the batch has earned. It is for after Free.
func (t *Tree) Merge(upkeep Upkeep) error {
	if t.written > 0 {
		// That is as many times as these bytes will be merged, and some to spare.
		levels := bits.Len64(uint64(t.Totals().Bytes/t.written))/2 + 2
		t.Credit, t.written = t.Credit+int64(levels)*t.written, 0
	}
	for {
		start, end := t.nextMerge(upkeep)
		if start == end {
			t.Credit = 0
			return nil
		}
		if left := t.inputBytes(start, end); left > smallMergeBytes {
			cost := min(left, t.FileBytes)
			if cost > t.Credit {
				return nil
			}
			t.Credit -= cost
		}
		if slices.ContainsFunc(t.runs[start:end], (*run).isLog) {
			if err := t.SortLogs(); err != nil {
				return err
			}
			continue
		}
		t.beginMerge(start, end)
		if err := t.step(start, end, t.FileBytes); err != nil {
			return err
		}
	}
}

// inputBytes returns about how many bytes a merge has yet to read.
func (t *Tree) inputBytes(start, end int) (bytes int64) {
	for _, r := range t.runs[start:end] {
		if r.merge >= 0 {
			bytes += r.size()
		}
	}
	return bytes
}

// nextMerge returns the runs of the most pressing merge: the newest that is under way or due. They may be none.
func (t *Tree) nextMerge(upkeep Upkeep) (start, end int) {
	for start = len(t.runs); start > 0 && t.runs[start-1].merge == 0; {
		start--
	}
	if first, end := t.likeSized(start, len(t.runs), upkeep.IsSearched); first < end {
		return first, end
	}
	if start > 0 {
		id := abs(t.runs[start-1].merge)
		return slices.IndexFunc(t.runs, func(r *run) bool { return abs(r.merge) == id }), start
	}
	const fewRows = 1000
	if t.Totals().Rows > 2*upkeep.Held+fewRows {
		return 0, min(len(t.runs), mostInputs)
	}
	return 0, 0
}

func abs(n int64) int64 { return max(n, -n) }

// likeSized returns the newest runs among some that are enough to merge, with none much larger than the rest.
func (t *Tree) likeSized(oldest, newest int, isSearched bool) (start, end int) {
	sizes := make([]int64, newest)
	for age := oldest; age < newest; age++ {
		sizes[age] = t.runs[age].size()
	}
	for end = newest; end > oldest; end-- {
		var total, largest int64
		start = end
		for age := end - 1; age >= max(oldest, end-mostInputs); age-- {
			if start < end && sizes[age] > 2*largest {
				break
			}
			total, largest = total+sizes[age], max(largest, sizes[age])
			if 8*total >= 7*fanIn(total, isSearched)*largest {
				start = age
			}
		}
		if start < end {
			return start, end
		}
	}
	return 0, 0
}

func fanIn(bytes int64, isSearched bool) int64 {
	const small = 4 << 20
	switch {
	case isSearched:
		return searchedFanIn
	case bytes <= small:
		return smallFanIn
	default:
		return keptFanIn
	}
}

// beginMerge marks runs as a merge's, unless they are.
func (t *Tree) beginMerge(start, end int) {
	if t.runs[start].merge != 0 {
		return
	}
	var id int64
	for _, r := range t.runs {
		id = max(id, abs(r.merge))
	}
	for _, r := range t.runs[start:end] {
		r.merge = id + 1
	}
}

// step goes on with a merge until it has read about so many bytes.
func (t *Tree) step(start, end int, bytes int64) error {
	if first := t.runs[start]; first.merge > 0 {
		t.runs = slices.Insert(t.runs, start, &run{merge: -first.merge, isFresh: first.isFresh})
		end++
	}
	output, inputs := t.runs[start], t.runs[start+1:end]
	r := t.NewReader()
	r.seekRuns(start+1, end, Position{Period: Beginning})
	// rest is where the next step begins, or nil.
	var rest *Position
	files, err := t.write(func(visit func(*Entry) error) error {
		var last Position
		for count, c := 0, r.nextCursor(); c != nil; c = r.nextCursor() {
			const checkEvery = 64
			count++
			if count >= checkEvery && c.Position != last {
				count = 0
				if r.bytesRead() >= bytes {
					rest = new(c.Position)
					return nil
				}
			}
			last = c.Position
			// A deletion goes once there is no older run for it to hide.
			if c.IsDeleted && start == 0 {
				continue
			}
			if err := visit(&c.Entry); err != nil {
				return err
			}
		}
		return r.err
	}, rowsOf(t.runs[start:end]))
	if err != nil {
		return err
	}
	output.files = append(output.files, files...)
	for _, input := range inputs {
		input.trim(rest)
	}
	if rest == nil {
		output.merge = 0
	}
	t.forgetGaps(t.runs[start:])
	t.dropEmptyRuns()
	return nil
}

func rowsOf(runs []*run) (rows int64) {
	for _, r := range runs {
		for _, f := range r.files {
			rows += f.Rows
		}
	}
	return rows
}

func (r *Reader) bytesRead() (bytes int64) {
	for _, c := range r.cursors {
		bytes += c.bytesRead
	}
	return bytes
}

// trim leaves a run the positions from one on, or given nil, none.
func (r *run) trim(from *Position) {
	r.drop(func(f *file) bool { return from == nil || f.last.isBefore(*from) })
	if len(r.files) > 0 && r.files[0].first.isBefore(*from) {
		r.files[0].first = *from
	}
}

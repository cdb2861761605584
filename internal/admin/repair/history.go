package repair

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/spec/lineage"
)

// History is what a checkpoint says of the job's reading of a source. It is zero if the job has read none of it.
type History struct {
	// Batch is the newest, and Position how far it has read.
	Batch int64
	Position
	// Seen lists the files that were read, in order, as the source does.
	Seen []string
	// Latest holds the largest event time of each partition.
	Latest map[string]int64
	// Recent are the generation's last batches, oldest first and with none left out.
	Recent []Batch
	// Rejected counts the records that went to the rejects table, and Late those of them that were late.
	Rejected, Late int64
	Lineage        lineage.Lineage
	// Partial says that the sink may hold rows of input which this history does not count.
	Partial bool
}

// Within returns the history of a files source as if it had only the files that are chosen.
func (h History) Within(isChosen func(name string) bool) History {
	seen := slices.DeleteFunc(slices.Clone(h.Seen), func(entry string) bool {
		parsed := parseFiles([]string{entry})
		return len(parsed) == 1 && !isChosen(parsed[0].name)
	})
	if len(seen) == len(h.Seen) {
		return h
	}
	h.Seen, h.Recent, h.Partial = seen, nil, true
	h.Position = Position{End: fmt.Appendf(nil, `{"files":%d}`, len(seen))}
	return h
}

// Position is how far a generation had read.
type Position struct {
	Read int64
	// End is the source's own position, or its form in a batch's report.
	End json.RawMessage
}

// Batch is one of the job's batches.
type Batch struct {
	Position
	// Records counts its own input, and Watermark is the one that it ran with.
	Records, Watermark int64
}

// boundary is a Position that has been parsed.
type boundary struct {
	read    int64
	Offsets map[string]map[int32]int64 `json:"offsets"`
	Files   int                        `json:"files"`
	Through string                     `json:"through"`
}

// boundary leaves empty what belongs to another type of source.
func (p Position) boundary() boundary {
	b := boundary{read: p.Read}
	_ = json.Unmarshal(p.End, &b)
	var reported map[string]map[int32]int64
	if len(b.Offsets) == 0 && json.Unmarshal(p.End, &reported) == nil {
		b.Offsets = reported
	}
	return b
}

// file is a files source's entry in its list of what was read.
type file struct {
	name string
	size int64
}

func parseFiles(seen []string) []file {
	files := make([]file, 0, len(seen))
	for _, entry := range seen {
		if fields := strings.SplitN(entry, " ", 3); len(fields) == 3 {
			size, _ := strconv.ParseInt(fields[0], 10, 64)
			files = append(files, file{fields[2], size})
		}
	}
	return files
}

// order tells where in the job's reading the records of a pass came.
type order struct {
	sourceType string
	// listed are the files that the source holds, in the order of the pass, and read those that the job read.
	listed, read []file
	// ranks give each file's index in read.
	ranks map[string]int
	parts map[part]*partInfo
	// nextListed is the index in listed of the next file to be met.
	nextListed int
	records    int64
}

// partInfo is what a pass has found of a file or a partition.
type partInfo struct {
	// name is a file's name in the source's lists, or a partition's in its ranges.
	name string
	// rank is a file's index among those that the job read, or their number.
	rank int
	// before counts the records of the pass that came before the part.
	before int64
	times  extent
}

func newOrder(sourceType string, p *pass, h History) *order {
	o := &order{
		sourceType: sourceType, listed: parseFiles(p.Seen), read: parseFiles(h.Seen),
		ranks: map[string]int{}, parts: map[part]*partInfo{},
	}
	// Under ordered_names, the job keeps only the last name.
	if through := h.boundary().Through; through != "" && len(o.read) == 0 {
		o.read = slices.DeleteFunc(slices.Clone(o.listed), func(f file) bool { return f.name > through })
		slices.SortFunc(o.read, func(a, b file) int { return cmp.Compare(a.name, b.name) })
	}
	for rank, f := range o.read {
		o.ranks[f.name] = rank
	}
	return o
}

// enter must see each block of the pass.
func (o *order) enter(block *datedBlock) *partInfo {
	info := o.parts[block.part]
	if info == nil {
		info = &partInfo{name: block.Partition, rank: len(o.read), before: o.records, times: noExtent}
		o.parts[block.part] = info
		// A file with no records gives no block.
		for o.nextListed < len(o.listed) && info.name == "" {
			name := o.listed[o.nextListed].name
			o.nextListed++
			if strings.HasSuffix(block.part.file, "/"+name) {
				info.name = name
			}
		}
		if rank, wasRead := o.ranks[info.name]; wasRead {
			info.rank = rank
		}
	}
	o.records += int64(block.Read)
	return info
}

// isBefore reports whether the job had read a record by a boundary. For a Delta table, whose files may have been
// merged since, it is a guess.
func (o *order) isBefore(p place, info *partInfo, b boundary) bool {
	switch {
	case o.sourceType == "kafka":
		return p.number < b.Offsets[p.topic][p.partition]
	case o.sourceType == "delta":
		return info.before+p.number < b.read
	case b.Through != "":
		return info.name <= b.Through
	default:
		return info.rank < min(b.Files, len(o.read))
	}
}

package monitor

import (
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

// graph is the job's steps as the page draws them.
type graph struct {
	layout
	Nodes []node
}

type node struct {
	cell
	// Title is the step's kind, with the name of its source or output. Detail and Keeps say the rest.
	Title, Detail, Keeps string
	Rows, State          string
	// Size says how much of the state is where.
	Size      string
	Watermark string
	// Notes say what it holds back, is held back by, or waits for.
	Notes []string
}

// graphOf takes whether this run has had a batch, without which no step has a count of rows.
func graphOf(s *standing, hasRun bool, now time.Time) graph {
	g := graph{layout: layOut(s.steps)}
	for i, step := range s.steps {
		n := node{cell: g.cells[i], Title: step.Name, Detail: step.Detail, Keeps: step.Keeps, Notes: s.notesOn(step)}
		if name, rest := nameOf(step); name != "" {
			n.Title, n.Detail = step.Name+" "+name, rest
		}
		if hasRun {
			n.Rows = words.Count(step.Rows, "row")
		}
		for _, state := range s.states {
			if step.StateID != "" && state.ID == step.StateID {
				n.State = words.Count(state.NumRowsTotal, "row")
				n.Size = sizeOf(state)
			}
		}
		watermark := parseTime(step.Watermark)
		for _, o := range s.outputs {
			if step.Name == "write" && slices.Contains(step.Outputs, o.Name) {
				watermark = o.Watermark
			}
		}
		// Room is short, so today's date goes unsaid.
		n.Watermark = strings.TrimPrefix(formatTime(watermark), now.UTC().Format(time.DateOnly+" "))
		g.Nodes = append(g.Nodes, n)
	}
	return g
}

// nameOf splits the name of a source, lookup or output off a step's detail.
func nameOf(step stream.Step) (name, rest string) {
	if !slices.Contains([]string{"read", "lookup", "write"}, step.Name) {
		return "", step.Detail
	}
	name, rest, _ = strings.Cut(step.Detail, ": ")
	return name, rest
}

func (s *standing) notesOn(step stream.Step) (notes []string) {
	isStreamJoin := step.Name == "join" && step.StateID != ""
	switch {
	case step.Name == "read":
		name, _ := nameOf(step)
		return s.notesOnSource(name)
	case isStreamJoin || step.Name == "write":
		// A step's state goes by the watermark of the outputs that it feeds, and those that share it have the same.
		if holder := s.holderOf(step.Outputs[0]); holder != "" {
			return []string{"held back by " + holder}
		}
	}
	return nil
}

func (s *standing) notesOnSource(name string) (notes []string) {
	var held []string
	for _, o := range s.outputs {
		if s.holderOf(o.Name) == name {
			held = append(held, o.Name)
		}
	}
	if len(held) > 0 {
		notes = append(notes, "holds back "+strings.Join(held, ", "))
	}
	for _, from := range s.sources {
		if from.Name == name && from.WaitsFor != "" {
			notes = append(notes, "waits for "+from.WaitsFor)
		}
	}
	return notes
}

func sizeOf(state stream.StateProgress) string {
	sizes := []string{words.Size(state.MemoryUsedBytes) + " in memory"}
	if state.IsSpilled || state.DiskUsedBytes > 0 {
		sizes = append(sizes, words.Size(state.DiskUsedBytes)+" on disk")
	}
	return strings.Join(append(sizes, words.Size(state.CheckpointBytes)+" in the checkpoint"), ", ")
}

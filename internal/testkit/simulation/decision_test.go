package simulation

import "slices"

// decision is what the model reads of a batch's record in the checkpoint.
type decision struct {
	ID      int64
	Content struct {
		Reset   bool
		Sources []storedSource
		Outputs []storedOutput
	}
}

type storedSource struct {
	ID   int
	Name string
	End  struct{ Files int }
}

type storedOutput struct {
	Name    string
	Fresh   bool
	Clock   struct{ Watermark int64 }
	CatchUp []storedSource `json:"catch_up"`
}

// filesRead returns the position in a source, among the job's or those of an output that catches up.
func (d *decision) filesRead(name string, positions []storedSource) int {
	named := slices.IndexFunc(d.Content.Sources, func(s storedSource) bool { return s.Name == name })
	for _, position := range positions {
		if position.ID == d.Content.Sources[named].ID {
			return position.End.Files
		}
	}
	return 0
}

func (d *decision) output(name string) storedOutput {
	return d.Content.Outputs[slices.IndexFunc(d.Content.Outputs, func(o storedOutput) bool { return o.Name == name })]
}

// watermark is in the model's units. Only --finalize gives one between two seconds, just past the last record's reach.
func (o storedOutput) watermark() int64 {
	if o.Clock.Watermark < 0 {
		return noWatermark
	}
	return (o.Clock.Watermark + 1e6 - 1) / 1e6
}

package progress

// Replay says what became of rejected records that were fed to a job again, or what would be fed.
type Replay struct {
	// Records counts those that were fed, each once for all its outputs.
	Records int64 `json:"records"`
	// NotKept counts those whose bytes were not kept, or no longer say all that is read of them.
	NotKept int64 `json:"not_kept"`
	// Strays counts the rejects of a source or an output that the job no longer has under that name.
	Strays  int64          `json:"strays"`
	Outputs []OutputReplay `json:"outputs"`
}

// OutputReplay is one output's part of a Replay.
type OutputReplay struct {
	Name    string `json:"name"`
	Records int64  `json:"records"`
	// Bad counts those that failed again, and are back in the rejects table.
	Bad int64 `json:"bad"`
	// Late counts the records that are too late for the output, now or when they were first read.
	Late int64 `json:"late"`
	// Examples are the first few of both kinds.
	Examples []Rejected `json:"examples,omitempty"`
	// From and To are days that hold the times of the records that were fed, if any was late.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// AddLate counts a record that was late when it was first read.
func (o *OutputReplay) AddLate(record Rejected) {
	const shown = 5
	o.Late++
	if len(o.Examples) < shown {
		o.Examples = append(o.Examples, record)
	}
}

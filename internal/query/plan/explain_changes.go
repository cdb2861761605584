package plan

import "strings"

// describeChanging is Describe for the steps of step_changes.go.
func describeChanging(step Step) (name, detail string) {
	switch step := step.(type) {
	case *Changes:
		return "changes", describeChanges(step)
	case *Current:
		return "revise", "a group's new row takes back its last"
	case *Remember:
		return "remember", "a row that is taken back gets the results that it had"
	case *Process:
		return "process", step.Name + " by " + strings.Join(step.KeyNames, ", ")
	case *Everything:
		return "gather", "every row, in every batch"
	case *Sweep:
		return "delete", "a row that leaves the answer, by " + list(step.Keys)
	case *Net:
		if len(step.Keys) == 0 {
			return "net", "the rows that came and went"
		}
		return "net", "one write or delete for each " + list(step.Keys)
	default:
		return "", ""
	}
}

func describeChanges(step *Changes) string {
	parts := []string{"the last of each " + list(step.Keys)}
	if step.History != nil {
		parts[0] = "every version of each " + list(step.Keys)
	}
	if step.Sequence != nil {
		parts = append(parts, "by "+step.Sequence.String())
	}
	if step.DeleteWhen != nil {
		parts = append(parts, "deleted when "+step.DeleteWhen.String())
	}
	return strings.Join(parts, ", ")
}

func describeChangingState(step Step) string {
	switch step := step.(type) {
	case *Changes:
		return describeChangesState(step)
	case *Current:
		if step.End != nil {
			return "each group's row until the watermark passes its end"
		}
		return "each group's row for good"
	case *Net:
		if step.KeepsKeys {
			return "each key of the sink for good, since the query does not show it to be unique"
		}
		return "nothing past the batch"
	case *Process:
		return "each key's state and timers, until the processor removes them"
	case *LookupJoin:
		return "each current row of the lookup"
	default:
		return "each current row"
	}
}

func describeChangesState(step *Changes) string {
	var parts []string
	switch {
	case step.History != nil && step.Sequence != nil:
		parts = append(parts, "every version")
	case step.KeepsRows:
		parts = append(parts, "each current row")
	}
	switch {
	case step.Sequence != nil:
		parts = append(parts, "each key that it has seen with its sequence")
	case step.IsOrderedByLog():
		parts = append(parts, "each key that it has seen with its place in the log")
	}
	if len(parts) == 0 {
		return "nothing past the batch"
	}
	return strings.Join(parts, ", and ") + ", for good"
}

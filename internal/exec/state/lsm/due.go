package lsm

import "errors"

// Due returns, in order of name, the entries that a watermark frees and the last one did not.
// It reads only the blocks that hold some.
func (t *Tree) Due(watermark int64) Entries {
	if watermark == Never {
		return t.All()
	}
	return func(visit func(*Entry) error) error {
		due, newest := t.NewReader(), t.NewReader()
		due.begin(1)
		for age, run := range t.runs {
			within := &span{Beginning, watermark}
			if !run.isFresh {
				within.from = min(t.freed, Never-1) + 1
			}
			c := due.cursorOf(age)
			c.seekDue(within)
			due.join(c)
		}
		for e := due.Next(); e != nil; e = due.Next() {
			if t.IsRevised && newest.isHidden(e, due.heap[0].age) {
				continue
			}
			if err := visit(e); err != nil {
				return err
			}
		}
		return errors.Join(due.err, newest.err)
	}
}

// isHidden reports whether a run after the one of an age has an entry's name. After an error, all is hidden.
func (r *Reader) isHidden(e *Entry, age int) bool {
	var newer Runs
	item := keyItem(e.Position)
	for later := age + 1; later < len(r.tree.runs); later++ {
		if hasBits(r.wordFor(r.cursorOf(later), &e.Name, item), item) {
			newer |= runBit(later)
		}
	}
	return r.newest(&e.Name, newer, age+1) != nil || r.err != nil
}

var errFound = errors.New("the search is over")

// NextDue returns the earliest expiry of an entry, or Never. It is for after Free.
func (t *Tree) NextDue() (int64, error) {
	// Timers outlast the entries that were revised, so the search widens until it meets one that counts.
	const firstWidth, growth = 1000, 4
	after := t.freed
	for width := int64(0); ; width = min(max(width*growth, firstWidth), Never/growth) {
		first, err := t.raiseSoonest(after)
		if err != nil || first == Never || !t.IsRevised || t.isStillDue(first) {
			return first, err
		}
		after = first + min(width, Never-1-max(first, 0))
		next := Never
		err = t.Due(after)(func(e *Entry) error {
			if e.Expiry < next {
				next = e.Expiry
				t.nextDue.copy(&e.Name)
			}
			if next == first {
				return errFound
			}
			return nil
		})
		if err != nil && !errors.Is(err, errFound) {
			return 0, err
		}
		if next != Never {
			_, err := t.raiseSoonest(next - 1)
			return next, err
		}
	}
}

// isStillDue reports whether the entry that NextDue last found expires at a time. That saves listing all that do.
func (t *Tree) isStillDue(expiry int64) bool {
	r := t.NewReader()
	e := r.Get(&t.nextDue, r.Probe(&t.nextDue, WholeKey))
	return e != nil && e.Expiry == expiry
}

// raiseSoonest notes that no entry that counts expires by a time, and returns the first timer after it.
func (t *Tree) raiseSoonest(after int64) (first int64, err error) {
	first = Never
	for f := range t.files() {
		if f.soonest <= after && after != Never {
			f.soonest = Never
			err := f.eachTimer(after+1, func(expiry int64, _ int) bool {
				f.soonest = expiry
				return false
			})
			if err != nil {
				return 0, err
			}
		}
		first = min(first, f.soonest)
	}
	return first, nil
}

// LastDue returns a time that no entry's expiry is after, those of Never aside, or else Beginning.
func (t *Tree) LastDue() int64 {
	last := Beginning
	for f := range t.files() {
		if f.Expiry != Never {
			last = max(last, f.Expiry)
		}
	}
	return last
}

// FirstBirth returns a time before which no entry's Lifetime began, or Never. It is for after NextDue.
func (t *Tree) FirstBirth() int64 {
	first := Never
	for f := range t.files() {
		if f.soonest != Never {
			first = min(first, f.soonest-f.longest)
		}
	}
	return first
}

package schema

func (u Unit) String() string {
	return [...]string{"", "YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}[u]
}

// IsInterval reports whether k is one of the two kinds of interval.
func (k Kind) IsInterval() bool { return k == DayTimeInterval || k == YearMonthInterval }

// IntervalOf returns INTERVAL from TO to.
func IntervalOf(from, to Unit) Type {
	if from <= Month {
		return Type{Kind: YearMonthInterval, From: from, To: to}
	}
	return Type{Kind: DayTimeInterval, From: from, To: to}
}

// Units returns an interval type's largest and smallest unit.
func (t Type) Units() (from, to Unit) {
	switch {
	case t.From != 0:
		return t.From, t.To
	case t.Kind == YearMonthInterval:
		return Year, Month
	default:
		return Day, Second
	}
}

// Qualifier returns an interval type's units as SQL writes them: DAY, or DAY TO HOUR.
func (t Type) Qualifier() string {
	from, to := t.Units()
	if from == to {
		return from.String()
	}
	return from.String() + " TO " + to.String()
}

// Size returns the unit in months if it is Year or Month, and otherwise in microseconds.
func (u Unit) Size() int64 { return [...]int64{0, 12, 1, 86400e6, 3600e6, 60e6, 1e6}[u] }

// Lead returns what separates the unit from the one before it in an interval's text.
func (u Unit) Lead() byte { return [...]byte{Month: '-', Hour: ' ', Minute: ':', Second: ':'}[u] }

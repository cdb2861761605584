package aggregate

import (
	"math"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// moments are running means, and sums of products of the distances from them.
// With one argument, y is x.
type moments struct{ n, meanX, meanY, xx, yy, xy float64 }

func (m *moments) merge(other moments) {
	if other.n == 0 {
		return
	}
	n := m.n + other.n
	dx, dy, weight := other.meanX-m.meanX, other.meanY-m.meanY, m.n*other.n/n
	m.xx += other.xx + weight*dx*dx
	m.yy += other.yy + weight*dy*dy
	m.xy += other.xy + weight*dx*dy
	m.meanX += dx * other.n / n
	m.meanY += dy * other.n / n
	m.n = n
}

// statistic is null where ok is false.
type statistic func(m moments) (value float64, ok bool)

func populationCovariance(m moments) (float64, bool) { return m.xy / m.n, m.n > 0 }
func sampleCovariance(m moments) (float64, bool)     { return m.xy / (m.n - 1), m.n > 1 }
func populationDeviation(m moments) (float64, bool)  { return math.Sqrt(m.xx / m.n), m.n > 0 }
func sampleDeviation(m moments) (float64, bool)      { return math.Sqrt(m.xx / (m.n - 1)), m.n > 1 }

func correlation(m moments) (float64, bool) {
	return m.xy / math.Sqrt(m.xx*m.yy), m.n > 1 && m.xx*m.yy != 0
}

type momentKeeper struct {
	cells[moments]
	statistic statistic
}

func (k *momentKeeper) add(groups, rows []int32, args []*column.Vector, _ int64) {
	xs, ys := args[0].Floats, args[len(args)-1].Floats
	for i, group := range groups {
		k.cells[group].merge(moments{n: 1, meanX: xs[rows[i]], meanY: ys[rows[i]]})
	}
}

func (*momentKeeper) stateType() schema.Type {
	var fields []schema.Field
	for _, name := range []string{"n", "mean_x", "mean_y", "xx", "yy", "xy"} {
		fields = append(fields, field(name, doubleType))
	}
	return schema.StructOf(fields...)
}

func (k *momentKeeper) merge(groups, rows []int32, states *column.Vector) {
	for i, group := range groups {
		at := func(part int) float64 { return states.Children[part].Floats[rows[i]] }
		stored := moments{at(0), at(1), at(2), at(3), at(4), at(5)}
		m := &k.cells[group]
		if m.n == 0 {
			*m = stored // Arithmetic could round it.
		} else {
			m.merge(stored)
		}
	}
}

func (k *momentKeeper) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		m := k.cells[group]
		for part, value := range [...]float64{m.n, m.meanX, m.meanY, m.xx, m.yy, m.xy} {
			states.Children[part].AppendFloat(value)
		}
		states.CloseStruct()
	}
}

func (k *momentKeeper) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		m := k.cells[group]
		// Whether an infinity among the values left these infinite or NaN depends on when it came.
		means := m.meanX/2 + m.meanY/2
		if math.IsInf(means, 0) || math.IsNaN(means) {
			m.xx = math.NaN()
			m.yy = math.NaN()
			m.xy = math.NaN()
		}
		if value, ok := k.statistic(m); ok {
			out.AppendFloat(value)
		} else {
			out.AppendNull()
		}
	}
	return nil
}

package monitor

import (
	"html/template"
	"time"

	"github.com/go-analyze/charts"

	"lakehouse.example/ingest/stream"
)

// measure is one of the page's charts.
type measure struct {
	title string
	// series names the values, if there are several.
	series []string
	// bars stacks the values, where the others are lines.
	bars   bool
	values func(stream.Progress) []float64
}

var measures = []measure{
	{title: "Input rate, records a second", values: func(p stream.Progress) []float64 { return []float64{p.InputRowsPerSecond} }},
	{title: "Batch time by phase, ms", series: phaseNames, bars: true, values: func(p stream.Progress) []float64 { return floats(phasesOf(p)...) }},
	{title: "Watermark gap, seconds", values: func(p stream.Progress) []float64 {
		if watermark, set := watermarkOf(p); set {
			return []float64{startOf(p).Sub(watermark).Seconds()}
		}
		return []float64{charts.GetNullValue()}
	}},
	{title: "State, rows", values: func(p stream.Progress) []float64 {
		rows, _ := stateOf(p)
		return floats(rows)
	}},
	{title: "Late and rejected records", series: []string{"late", "malformed", "future", "error"}, bars: true, values: func(p stream.Progress) []float64 {
		return floats(p.Rows.Late, p.Rows.Malformed, p.Rows.Future, p.Rows.Error)
	}},
	{title: "Rows written", bars: true, values: func(p stream.Progress) []float64 { return floats(p.Rows.Written) }},
}

func floats(counts ...int64) []float64 {
	values := make([]float64, len(counts))
	for i, n := range counts {
		values[i] = float64(n)
	}
	return values
}

func stateOf(p stream.Progress) (rows, bytes int64) {
	for _, state := range p.StateOperators {
		rows, bytes = rows+state.NumRowsTotal, bytes+state.MemoryUsedBytes
	}
	return rows, bytes
}

func shortNumber(value float64) string { return charts.FormatValueHumanizeShort(value, 2, false) }

// draw returns the chart as SVG. It holds numbers and our own words, and no text of the user's.
func (m measure) draw(batches []stream.Progress) (template.HTML, error) {
	data := make([][]float64, max(1, len(m.series)))
	font := charts.NewFontStyleWithSize(9)
	times := charts.CategoryAxisOption{LabelFontStyle: font, LabelCount: min(len(batches), 4)}
	for _, p := range batches {
		times.Labels = append(times.Labels, startOf(p).Format(time.TimeOnly))
		for i, value := range m.values(p) {
			data[i] = append(data[i], value)
		}
	}
	values := []charts.ValueAxisOption{{Min: new(0.0), LabelFontStyle: font, LabelCount: 5, PreferNiceIntervals: new(true), ValueFormatter: shortNumber}}
	legend := charts.LegendOption{SeriesNames: m.series, FontStyle: font, Symbol: charts.SymbolSquare}
	padding := charts.NewBoxEqual(8)
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 440, Height: 200})
	var err error
	if m.bars {
		err = painter.BarChart(charts.BarChartOption{
			SeriesList: charts.NewSeriesListBar(data), StackSeries: new(true), CategoryAxis: times, ValueAxis: values, Legend: legend, Padding: padding,
		})
	} else {
		err = painter.LineChart(charts.LineChartOption{
			SeriesList: charts.NewSeriesListLine(data), FillArea: new(true), FillOpacity: 40, XAxis: times, YAxis: values, Padding: padding,
		})
	}
	if err != nil {
		return "", err
	}
	svg, err := painter.Bytes()
	return template.HTML(svg), err
}

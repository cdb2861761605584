package monitor

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"

	"lakehouse.example/ingest/internal/report/words"
)

// chart has a value for each slot of time, in each of its series.
type chart struct {
	Title string
	// Legend names the series, if there are several.
	Legend []string
	// isLine is for a level. Other charts are stacked bars.
	isLine bool
	series [][]float64
	times  []string
}

// chartsOf leaves out what the job has none of.
func chartsOf(t *timeline, now time.Time, isTimed, hasState bool) []chart {
	slots := t.upTo(now)
	each := " in each " + words.Duration(t.width)
	if t.width == time.Minute {
		each = " in each minute"
	}
	counts := func(title string, legend []string, values func(slot) []int64) chart {
		c := chart{Title: title, Legend: legend, series: make([][]float64, max(1, len(legend)))}
		for _, s := range slots {
			for i, n := range values(s) {
				c.series[i] = append(c.series[i], float64(n))
			}
		}
		return c
	}
	all := []chart{
		counts("Records read"+each, nil, func(s slot) []int64 { return []int64{s.rows.Read} }),
		counts("Rows written"+each, nil, func(s slot) []int64 { return []int64{s.rows.Written} }),
		counts("Rejects"+each, []string{"late", "malformed", "future", "error"}, func(s slot) []int64 {
			return []int64{s.rows.Late, s.rows.Malformed, s.rows.Future, s.rows.Error}
		}),
		counts("Mean batch time, ms", phaseNames[:], meanPhases),
	}
	if isTimed {
		all = append(all, gapChart(slots, t.width, now))
	}
	if hasState {
		all = append(all, stateChart(slots))
	}
	times := timeLabels(slots, t.width)
	for i := range all {
		all[i].times = times
	}
	return all
}

func meanPhases(s slot) (millis []int64) {
	for _, sum := range s.phases {
		millis = append(millis, sum/max(s.batches, 1))
	}
	return millis
}

func stateChart(slots []slot) chart {
	rows := make([]float64, len(slots))
	for i, s := range slots {
		rows[i] = charts.GetNullValue()
		if s.isKnown {
			rows[i] = float64(s.stateRows)
		}
	}
	return chart{Title: "Rows in state", isLine: true, series: [][]float64{rows}}
}

// gapChart rises while the watermark stands still.
func gapChart(slots []slot, width time.Duration, now time.Time) chart {
	gaps, widest := make([]float64, len(slots)), 0.0
	for i, s := range slots {
		gaps[i] = charts.GetNullValue()
		if !s.watermark.IsZero() {
			end := s.start.Add(min(width, now.Sub(s.start)))
			gaps[i] = max(end.Sub(s.watermark).Seconds(), 0)
			widest = max(widest, gaps[i])
		}
	}
	unit, length := unitFor(widest)
	for i, s := range slots {
		if !s.watermark.IsZero() {
			gaps[i] /= length.Seconds()
		}
	}
	return chart{Title: "Watermark behind the clock, " + unit, isLine: true, series: [][]float64{gaps}}
}

func unitFor(seconds float64) (name string, length time.Duration) {
	const day = 24 * time.Hour
	switch {
	case seconds > 4*day.Seconds():
		return "days", day
	case seconds > 4*time.Hour.Seconds():
		return "hours", time.Hour
	case seconds > 4*time.Minute.Seconds():
		return "minutes", time.Minute
	default:
		return "seconds", time.Second
	}
}

func timeLabels(slots []slot, width time.Duration) (labels []string) {
	layout := "15:04"
	if width < time.Minute {
		layout = time.TimeOnly
	}
	for _, s := range slots {
		labels = append(labels, s.start.UTC().Format(layout))
	}
	return labels
}

const axisSteps = 4

// top returns where the axis ends, such that each of its steps is a round whole number.
func (c chart) top() float64 {
	highest := 0.0
	for i := range c.times {
		stack := 0.0
		for _, values := range c.series {
			if values[i] != charts.GetNullValue() {
				stack += values[i]
			}
		}
		highest = max(highest, stack)
	}
	least := max(highest/axisSteps, 1)
	power := math.Pow10(int(math.Log10(least)))
	steps := []float64{power, 2 * power, 3 * power, 5 * power, 10 * power}
	return axisSteps * steps[slices.IndexFunc(steps, func(step float64) bool { return step >= least })]
}

func shortNumber(value float64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")
}

// seriesColors suit both themes. page.css colours the rest.
var seriesColors = []string{"#4f7fe0", "#e0932f", "#9a6fd6", "#d9534f"}

// Color returns that of a series, for the legend.
func (chart) Color(series int) template.CSS { return template.CSS(seriesColors[series]) }

func chartTheme() charts.ColorPalette {
	var colors []charts.Color
	for _, color := range seriesColors {
		colors = append(colors, charts.ParseColor(color))
	}
	grid := charts.ParseColor("#808898")
	return charts.GetDefaultTheme().WithSeriesColors(colors).WithBackgroundColor(charts.ColorTransparent).
		WithAxisSplitLineColor(grid).WithXAxisColor(grid)
}

// SVG draws the chart. It holds numbers and times, and no text of the user's.
func (c chart) SVG() (template.HTML, error) {
	// The library's whole pixels are too coarse for thin bars. So it draws large, and the page shrinks it.
	const scale = 4
	font := charts.NewFontStyleWithSize(9 * scale)
	theme := chartTheme()
	padding := charts.NewBoxEqual(8 * scale)
	times := charts.CategoryAxisOption{Labels: c.times, LabelFontStyle: font, LabelCount: 3}
	values := []charts.ValueAxisOption{{
		Min: new(0.0), Max: new(c.top()), LabelCount: axisSteps + 1, LabelFontStyle: font, ValueFormatter: shortNumber,
	}}
	painter := charts.NewPainter(charts.PainterOptions{
		OutputFormat: charts.ChartOutputSVG, Width: 400 * scale, Height: 130 * scale, Theme: theme,
	})
	var err error
	if c.isLine {
		err = painter.LineChart(charts.LineChartOption{
			SeriesList: charts.NewSeriesListLine(c.series), XAxis: times, YAxis: values, Theme: theme, Padding: padding,
			Symbol: charts.Symbol{Shape: charts.SymbolNone}, FillArea: new(true), FillOpacity: 40,
			LineStrokeWidth: 2 * scale,
		})
	} else {
		err = painter.BarChart(charts.BarChartOption{
			SeriesList: charts.NewSeriesListBar(c.series), CategoryAxis: times, ValueAxis: values, Theme: theme,
			Padding: padding, StackSeries: new(true), BarSize: 0.8,
		})
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", c.Title, err)
	}
	svg, err := painter.Bytes()
	return template.HTML(svg), err
}

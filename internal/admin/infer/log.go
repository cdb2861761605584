package infer

import (
	"bytes"
	"fmt"
	"regexp"
	"time"

	"lakehouse.example/ingest/internal/value/datetime"
)

// lineTime is a way in which logs write the time inside a line.
type lineTime struct {
	unit
	find *regexp.Regexp
	// layout is Go's for the time, or empty if a cast reads it.
	layout string
}

// The patterns have no backslash, and so read the same in Go, SQL and YAML.
const (
	accessLogTime = `[0-9]{2}/[A-Z][a-z]{2}/[0-9]{4}:[0-9:]{8} [-+][0-9]{4}`
	errorLogTime  = `^[0-9]{4}/[0-9]{2}/[0-9]{2} [0-9:]{8}`
	isoLogTime    = `[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:]{8}([.][0-9]+)?(Z|[-+][0-9]{2}:?[0-9]{2})?`
)

var lineTimes = []*lineTime{
	newLineTime(accessLogTime, "to_timestamp(%s, 'dd/MMM/yyyy:HH:mm:ss Z')", "02/Jan/2006:15:04:05 -0700"),
	newLineTime(errorLogTime, "to_timestamp(%s, 'yyyy/MM/dd HH:mm:ss')", "2006/01/02 15:04:05"),
	newLineTime(isoLogTime, "CAST(%s AS TIMESTAMP)", ""),
}

func newLineTime(pattern, conversion, layout string) *lineTime {
	extraction := "regexp_extract(%s, '" + pattern + "', 0)"
	return &lineTime{unit{conversion: fmt.Sprintf(conversion, extraction)}, regexp.MustCompile(pattern), layout}
}

// timeInLine gives no unit for a line that holds no time.
func timeInLine(line []byte) (micros int64, written *unit) {
	for _, t := range lineTimes {
		text := t.find.Find(line)
		if text == nil {
			continue
		}
		micros, ok := datetime.ParseTimestamp(text, time.UTC)
		if t.layout != "" {
			parsed, err := time.Parse(t.layout, string(text))
			micros, ok = parsed.UnixMicro(), err == nil
		}
		if ok {
			return micros, &t.unit
		}
	}
	return 0, nil
}

// logLine matches a web server's access log, a load balancer's, and a time before a level.
// Their commas and semicolons are no delimiters.
var logLine = regexp.MustCompile(`^[^"\t;|]* \[` + accessLogTime + `\] |` + errorLogTime + ` \[|` +
	`^(?:\w+ )?` + isoLogTime + ` \S+ [\d.]+:\d+ |` +
	`^\[?` + isoLogTime + `(?:,\d{3})?\]? +\[?(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)`)

// isLog reports whether most of the first lines are those of a log.
func isLog(head []byte) bool {
	const enough = 50
	var lines, matches int
	for line := range bytes.Lines(head) {
		if len(bytes.TrimSpace(line)) > 0 {
			lines++
		}
		if logLine.Match(line) {
			matches++
		}
		if lines == enough {
			break
		}
	}
	return 2*matches > lines
}

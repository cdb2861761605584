package cell

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errDayOrMonth = errors.New("the day or the month may come first")
	errShortYear  = errors.New("its year has only two digits")
)

const (
	weekdayPart = `(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?`
	monthPart   = `(?P<month>[a-z]{3,9})\.?`
	dayPart     = `(?P<day>\d\d?)(?:st|nd|rd|th)?`
	clockPart   = `(?P<hour>\d\d?)[:.](?P<minute>\d\d)` +
		`(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? *(?P<half>[ap]\.?m\.?)?`
	zonePart = ` *(?:(?P<zone>z|(?:utc|gmt)?[-+]\d\d?:?(?:\d\d)?|[a-z][a-z_/]+)(?:\[[\w/+-]+\])?)?`
	timePart = `(?:(?:t|:|_|,? +(?:at +)?)` + clockPart + zonePart + `)?`
	// JavaScript names the zone again after its offset.
	zoneNamePart = `(?: \([a-z ]+\))?`
)

// spellings are the common ways to write a time that Spark's cast does not read.
var spellings = compileAll(
	`(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.]`+dayPart+timePart,
	`(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)`+
		`(?:[t _-]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?(?:[.,](?P<fraction>\d+))?`+zonePart+`)?`,
	dayPart+`\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4}|\d\d)`+timePart,
	`(?P<either>\d\d?)[-/](?P<other>\d\d?)[-/](?P<year>\d{4}|\d\d)`+timePart,
	weekdayPart+dayPart+`\.?[-/ ]`+monthPart+`,?[-/ ](?P<year>\d{4}|\d\d)`+timePart,
	weekdayPart+monthPart+` +`+dayPart+`,? (?P<year>\d{4})`+timePart,
	weekdayPart+monthPart+` +`+dayPart+` `+clockPart+zonePart+` (?P<year>\d{4})`,
)

func compileAll(patterns ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = regexp.MustCompile(`(?i)^` + pattern + zoneNamePart + `$`)
	}
	return compiled
}

// respell rewrites a date or time in ISO 8601. It returns "" for text that it
// does not know, and an error for text that has two meanings.
func respell(text string) (string, error) {
	text = signs.Replace(text)
	for _, spelling := range spellings {
		if match := spelling.FindStringSubmatch(text); match != nil {
			return timeParts{spelling, match}.iso()
		}
	}
	return "", nil
}

type timeParts struct {
	spelling *regexp.Regexp
	match    []string
}

func (t timeParts) text(name string) string {
	if index := t.spelling.SubexpIndex(name); index >= 0 {
		return t.match[index]
	}
	return ""
}

// number is zero for a part that is absent or is not digits.
func (t timeParts) number(name string) int {
	value, _ := strconv.Atoi(t.text(name))
	return value
}

func (t timeParts) iso() (string, error) {
	if len(t.text("year")) == 2 {
		return "", errShortYear
	}
	month := max(t.number("month"), monthNumber(t.text("month")))
	day := t.number("day")
	if t.text("either") != "" {
		month = min(t.number("either"), t.number("other"))
		day = max(t.number("either"), t.number("other"))
		if day != month && day <= 12 {
			return "", errDayOrMonth
		}
	}
	hour := t.number("hour")
	half := strings.ToLower(t.text("half"))
	if half != "" && hour <= 12 {
		hour %= 12
		if half[0] == 'p' {
			hour += 12
		}
	}
	zone := t.text("zone")
	if !strings.Contains(zone, "/") {
		zone = strings.ToUpper(zone)
	}
	return fmt.Sprintf("%s-%02d-%02d %02d:%02d:%02d.%s0%s", t.text("year"), month, day,
		hour, t.number("minute"), t.number("second"), t.text("fraction"), zone), nil
}

// monthNumber reads an English month's name, or the start of one. It is zero for anything else.
func monthNumber(name string) int {
	for month := time.January; month <= time.December && len(name) >= 3; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), strings.ToLower(name)) {
			return int(month)
		}
	}
	return 0
}

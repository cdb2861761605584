package job

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
)

var durationUnits = map[time.Duration][]string{
	time.Microsecond:   {"us", "microsecond", "microseconds"},
	time.Millisecond:   {"ms", "millis", "millisecond", "milliseconds"},
	time.Second:        {"s", "sec", "secs", "second", "seconds"},
	time.Minute:        {"m", "min", "mins", "minute", "minutes"},
	time.Hour:          {"h", "hr", "hrs", "hour", "hours"},
	24 * time.Hour:     {"d", "day", "days"},
	7 * 24 * time.Hour: {"w", "week", "weeks"},
}

var durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]+)\s*`)

// ParseDuration reads "5 minutes", "5m" and "1 hour 30 minutes".
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval ")
	if rest == "0" {
		return 0, nil
	}
	var total float64
	for {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, fmt.Errorf(`%q is not a duration; write a number and a unit, as in "5 minutes" or "5m"`, text)
		}
		unit, ok := durationUnit(part[2])
		if !ok {
			known := []string{"milliseconds", "seconds", "minutes", "hours", "days", "weeks"}
			return 0, fmt.Errorf("%q has the unknown unit %q%s", text, part[2], suggest.Hint(part[2], known))
		}
		amount, err := strconv.ParseFloat(part[1], 64)
		total += amount * float64(unit)
		if err != nil || total >= math.MaxInt64 {
			return 0, fmt.Errorf("%q is too long; the limit is 292 years", text)
		}
		rest = rest[len(part[0]):]
		if rest == "" {
			return time.Duration(total).Round(time.Microsecond), nil
		}
	}
}

func durationUnit(name string) (time.Duration, bool) {
	for unit, spellings := range durationUnits {
		if slices.Contains(spellings, name) {
			return unit, true
		}
	}
	return 0, false
}

func parseTrigger(text string) (Trigger, error) {
	named := []string{"available_now", "once"}
	switch strings.ToLower(text) {
	case named[0]:
		return Trigger{AvailableNow: true}, nil
	case named[1]:
		return Trigger{Once: true}, nil
	}
	if every, isContinuous := strings.CutPrefix(strings.ToLower(text), "continuous"); isContinuous {
		interval, err := ParseDuration(strings.TrimSpace(every))
		if err != nil || interval <= 0 {
			err = fmt.Errorf(`%q does not say how often the position is saved; write it as in "continuous 1 second"`,
				text)
		}
		return Trigger{Interval: interval, Continuous: true}, err
	}
	interval, err := ParseDuration(text)
	if err != nil && !strings.ContainsAny(text, "0123456789") {
		hint := suggest.Hint(text, append(named, "10 seconds", "continuous 1 second"))
		err = fmt.Errorf(`%q is not a trigger%s`, text, hint)
	}
	return Trigger{Interval: interval}, err
}

// parseSize counts in powers of 1024, as Spark does, and takes Kubernetes' "2Gi" too.
func parseSize(text string) (spec.Size, error) {
	size, err := units.RAMInBytes(strings.TrimSuffix(text, "i"))
	if err != nil {
		return 0, fmt.Errorf(`%q is not a size; write it as in "128MB" or "2GB"`, text)
	}
	return spec.Size(size), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseInt(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%s is too large", text)
	} else if err != nil {
		return 0, fmt.Errorf("%q is not a whole number; write digits only", text)
	}
	return n, nil
}

func parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) {
		return 0, fmt.Errorf("%q is not a number; write it as in 0.1", text)
	}
	return f, nil
}

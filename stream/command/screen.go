package command

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"lakehouse.example/ingest/internal/report/words"
)

// screen is standard error. On a terminal it keeps a progress bar below what is written to it.
type screen struct {
	mu sync.Mutex
	// bar is nil unless the work has an end and somebody is watching.
	bar              *progressbar.ProgressBar
	started, updated time.Time
}

// barSteps is the bar's own scale, since the total may grow.
const barSteps = 10_000

func newScreen(bounded bool) *screen {
	s := &screen{started: time.Now()}
	if bounded && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" {
		s.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(24),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd())
	}
	return s
}

func (s *screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar != nil {
		_ = s.bar.Clear() // The write below reports a broken terminal.
	}
	return os.Stderr.Write(text)
}

func (s *screen) showProgress(records, done, total int64) {
	const pause = 100 * time.Millisecond
	if s.bar == nil || total == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.updated) < pause {
		return
	}
	s.updated = time.Now()
	share, spent := float64(max(done, 1))/float64(total), time.Since(s.started)
	left := time.Duration(float64(spent) * (1 - share) / share).Round(time.Second)
	_ = s.bar.Set(min(int(share*barSteps), barSteps-1)) // A bar that cannot be drawn is no reason to stop.
	s.bar.Describe(fmt.Sprintf("%s, %s/s, %s left", words.Count(records, "record"),
		words.Number(int64(float64(records)/spent.Seconds())), left))
}

// close removes the bar.
func (s *screen) close() { _, _ = s.Write(nil) }

package python

import (
	"bufio"
	"bytes"
	"context"
	_ "embed" // For the worker's program.
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

//go:embed worker.py
var program string

// request and reply are the headers of frames.
type request struct {
	Op       string `json:"op"`
	ID       int    `json:"id"`
	Module   string `json:"module,omitempty"`
	Function string `json:"function,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Batch    int64  `json:"batch"`
}

type reply struct {
	// Progress says only that the call has got further.
	Progress bool `json:"progress"`
	// Failure is one of the constants below, or empty.
	Failure string `json:"failure"`
	Message string `json:"message"`
	Failed  []struct {
		Row     int32  `json:"row"`
		Message string `json:"message"`
	} `json:"failed"`
	body []byte
}

// The kinds of failure: an exception, one that may pass, and a result of the wrong type.
const (
	raised  = "raised"
	passing = "passing"
	wrong   = "wrong"
)

// largestReply bounds a function's results for one chunk of rows.
const largestReply = 1 << 30

var (
	errHangs    = errors.New("no answer")
	errTooLarge = errors.New("its results for one chunk of rows pass the limit of 1 GB")
)

// process is one worker. It is for one goroutine at a time.
type process struct {
	command           *exec.Cmd
	requests, replies *os.File
	reader            *bufio.Reader
	printed           *printed
	// isLoaded goes by the ids of functions.
	isLoaded map[int]bool
}

func start(interpreter, folder string, log *slog.Logger) (*process, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()
	widen(requests, replies)
	p := &process{
		requests: requests, replies: replies, reader: bufio.NewReader(replies), printed: &printed{log: log},
		isLoaded: map[int]bool{},
	}
	p.command = exec.Command(interpreter, "-u", "-c", program) //nolint:noctx // stop ends it.
	p.command.Dir = folder
	p.command.ExtraFiles = []*os.File{theirRequests, theirReplies}
	p.command.Env = append([]string{keepsArrays, keepsFreedMemory}, os.Environ()...)
	// What the user's code started may hold the output open after the worker has gone.
	p.command.Stdout = p.printed
	p.command.Stderr = p.printed
	p.command.WaitDelay = time.Second
	if err := p.command.Start(); err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	return p, nil
}

// stop lets the worker end by itself for so long, and then kills it. It returns how it ended.
func (p *process) stop(patience time.Duration) string {
	p.requests.Close()
	timer := time.AfterFunc(patience, func() { _ = p.command.Process.Kill() }) // It may have ended.
	defer timer.Stop()
	_ = p.command.Wait() // Its state says how.
	p.replies.Close()
	return p.command.ProcessState.String()
}

// exchange sends a request unless it is nil, and returns the reply. After an error the process must be stopped.
func (p *process) exchange(ctx context.Context, asked *request, body []byte, patience time.Duration) (*reply, error) {
	defer context.AfterFunc(ctx, func() { _ = p.command.Process.Kill() })() // The same.
	if asked != nil {
		if err := errors.Join(p.requests.SetDeadline(time.Now().Add(patience)), p.send(asked, body)); err != nil {
			return nil, asHang(err)
		}
	}
	for {
		if err := p.replies.SetDeadline(time.Now().Add(patience)); err != nil {
			return nil, err
		}
		if answer, err := readReply(p.reader); err != nil || !answer.Progress {
			return answer, asHang(err)
		}
	}
}

func asHang(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errHangs
	}
	return err
}

// frameLengths begins a frame.
type frameLengths struct {
	Header uint32
	Body   uint64
}

func (p *process) send(asked *request, body []byte) error {
	header, _ := json.Marshal(asked) // It holds only numbers and text.
	frame, _ := binary.Append(nil, binary.LittleEndian, frameLengths{uint32(len(header)), uint64(len(body))})
	if _, err := p.requests.Write(append(frame, header...)); err != nil {
		return err
	}
	_, err := p.requests.Write(body)
	return err
}

func readReply(from io.Reader) (*reply, error) {
	var lengths frameLengths
	if err := binary.Read(from, binary.LittleEndian, &lengths); err != nil {
		return nil, err
	}
	if lengths.Header > largestReply || lengths.Body > largestReply {
		return nil, errTooLarge
	}
	answer := &reply{}
	// The body has memory of its own, since Arrow's buffers must be aligned.
	header, err := readFull(from, int(lengths.Header))
	if err == nil {
		answer.body, err = readFull(from, int(lengths.Body))
	}
	if err == nil {
		err = json.Unmarshal(header, answer)
	}
	return answer, err
}

func readFull(from io.Reader, length int) ([]byte, error) {
	content := make([]byte, length)
	_, err := io.ReadFull(from, content)
	return content, err
}

// printed logs the lines that a worker prints, and remembers the last.
type printed struct {
	log     *slog.Logger
	writing sync.Mutex
	pending []byte
	last    string
}

func (p *printed) Write(text []byte) (int, error) {
	const longestLine = 16 << 10
	p.writing.Lock()
	defer p.writing.Unlock()
	p.pending = append(p.pending, text...)
	for {
		line, rest, isWhole := bytes.Cut(p.pending, []byte("\n"))
		if !isWhole && len(line) < longestLine {
			return len(text), nil
		}
		if trimmed := strings.TrimSpace(string(line)); trimmed != "" {
			p.last = trimmed
			p.log.Info("Python printed", "line", trimmed)
		}
		p.pending = rest
	}
}

// lastWords returns the last line, as the end of a message.
func (p *printed) lastWords() string {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.last == "" {
		return ""
	}
	return fmt.Sprintf(", having last printed: %.500s", p.last)
}

// Without these, glibc hands a function's arrays back to the kernel after every call, and NumPy takes half again as
// long. The user's own values come later, and so win.
const keepsArrays, keepsFreedMemory = "MALLOC_MMAP_THRESHOLD_=33554432", "MALLOC_TRIM_THRESHOLD_=67108864"

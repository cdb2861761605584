package socket

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/format/decode"
)

const (
	// mostBuffered is how many bytes may wait for a batch before the sender is made to wait.
	mostBuffered = 32 << 20
	// boundedWait is how long a bounded run listens, if the server does not hang up first.
	boundedWait = 2 * time.Second
)

// inbox collects lines as they come.
type inbox struct {
	connection net.Conn
	// paused signals that the input has ended or the inbox is full, and emptied that it is full no more.
	paused, emptied chan struct{}

	mutex sync.Mutex
	lines [][]byte
	size  int
	ended error
}

func newInbox(connection net.Conn, keepBlank bool) *inbox {
	in := &inbox{connection: connection, paused: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
	go func() {
		buffered := bufio.NewReader(connection)
		for more := true; more; {
			line, err := readLine(buffered)
			more = in.add(line, len(bytes.TrimSpace(line)) > 0 || keepBlank && err == nil, err)
		}
	}()
	return in
}

// readLine keeps only enough of a line past the limit to show that it is.
func readLine(from *bufio.Reader) ([]byte, error) {
	line := []byte{}
	for {
		part, err := from.ReadSlice('\n')
		if len(line) <= decode.MaxRecord {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), err
		}
	}
}

// add reports whether to read on. It waits while the inbox is full.
func (in *inbox) add(line []byte, keep bool, err error) bool {
	const overhead = 32
	in.mutex.Lock()
	if keep {
		in.lines, in.size = append(in.lines, line), in.size+len(line)+overhead
	}
	full := in.size >= mostBuffered
	in.ended = err
	in.mutex.Unlock()
	if full || err != nil {
		signal(in.paused)
	}
	if full && err == nil {
		_, open := <-in.emptied
		return open
	}
	return err == nil
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// take empties the inbox, after waiting if asked for all that will come. It also says why no more will.
func (in *inbox) take(ctx context.Context, wait bool) (lines [][]byte, ended error) {
	if wait {
		select {
		case <-in.paused:
		case <-time.After(boundedWait):
		case <-ctx.Done():
		}
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.size >= mostBuffered {
		signal(in.emptied)
	}
	lines, in.lines, in.size = in.lines, nil, 0
	return lines, in.ended
}

func (in *inbox) close() {
	in.connection.Close()
	close(in.emptied)
}

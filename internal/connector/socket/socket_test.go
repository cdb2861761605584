package socket_test

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/connector/socket"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

// serve returns the address of a server that sends text to each client, and hangs up.
func serve(t *testing.T, text string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(connection, text) // The test sees what is missing.
			connection.Close()
		}
	}()
	return listener.Addr().String()
}

// readToEnd reads until the source reports that the server has hung up.
func readToEnd(t *testing.T, reader *sourcetest.Driver) (whole sourcetest.Batch) {
	for {
		batch, err := reader.Try()
		if err != nil {
			if failure.IsPermanent(err) || !strings.Contains(err.Error(), "ended") {
				t.Fatal(err)
			}
			return whole
		}
		whole.Rows, whole.Rejects = append(whole.Rows, batch.Rows...), append(whole.Rejects, batch.Rejects...)
	}
}

func TestTextByDefault(t *testing.T) {
	reader := sourcetest.New(t, socket.Open, spec.Source{Address: serve(t, "a\r\n\nb")})
	rows := readToEnd(t, reader).Rows
	if !slices.Equal(rows, []string{`{"value":"a"}`, `{"value":""}`, `{"value":"b"}`}) {
		t.Errorf("the rows are %v", rows)
	}
	sourcetest.Mentions(t, reader.Log(), "cannot replay")
}

func TestMoreJSONThanTheInboxHolds(t *testing.T) {
	line := `{"n":1}` + strings.Repeat(" ", 1<<20) + "\n"
	whole := readToEnd(t,
		sourcetest.New(t, socket.Open,
			spec.Source{Address: serve(t, strings.Repeat(line, 40)+"oops\n\n"), Schema: "n INT"}))
	if len(whole.Rows) != 40 || len(whole.Rejects) != 1 || whole.Rejects[0].Line != 41 {
		t.Errorf("%d rows, and the rejects %v", len(whole.Rows), whole.Rejects)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	sourcetest.New(t, socket.Open, spec.Source{Address: "9999"}).Refuses("localhost:9999")
	sourcetest.New(t, socket.Open, spec.Source{Address: "127.0.0.1:1", Format: "avro"}).Refuses("json, csv or text")
}

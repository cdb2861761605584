package socket_test

import (
	"testing"

	"lakehouse.example/ingest/internal/connector/socket"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func TestALineIsBadOnlyForThoseWhoReadItsBadField(t *testing.T) {
	address := serve(t, `{"n":1,"m":"x"}`+"\n")
	sourcetest.New(t, socket.Open, spec.Source{Address: address, Schema: "n INT, m INT"}).Narrows(
		sourcetest.Part{Columns: "n INT, m INT", Malformed: 1},
		sourcetest.Part{Columns: "n INT"}, sourcetest.Part{Columns: "m INT", Malformed: 1})
}

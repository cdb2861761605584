//go:build integration

package sinks

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

const principal = "User:" + rig.KafkaUser

func TestATopicThatAnACLHidesForAWhileIsNotReadTwice(t *testing.T) {
	node, dir := rig.SharedKafka(t), t.TempDir()
	topic := node.NewTopic(t, 1)
	run := func(onLoss string) rig.Result {
		file := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), fmt.Sprintf(`name: orders
sink: {type: delta, path: table}
source: {type: kafka, brokers: [%s], topic_pattern: "%s.*", schema: n INT, on_data_loss: %s,
  sasl: {mechanism: plain, username: %s, password: %s}}
`, node.SASLAddress, topic, onLoss, rig.KafkaUser, rig.KafkaPassword))
		return rig.Run(t, rig.Ingest(t, "run", file, "--available-now"))
	}
	wantExit := func(onLoss string, exit int, mention string) {
		t.Helper()
		if got := run(onLoss); got.Exit != exit || !strings.Contains(got.Stderr, mention) {
			t.Errorf("want exit %d and %q: %+v", exit, mention, got)
		}
	}
	node.Produce(t, topic, 0, `{"n":1}`)
	wantExit("fail", 0, "")
	revoke := node.AddACLs(t,
		kadm.NewACLs().Deny(principal).DenyHosts("*").Topics(topic).Operations(kadm.OpAll))
	node.Produce(t, topic, 0, `{"n":2}`)
	wantExit("fail", 2, "ACLs hide")
	wantExit("skip", 0, "ACLs hide")
	revoke()
	wantExit("skip", 0, "")
	rows := rig.MustRun(t, rig.Ingest(t, "table", "cat", filepath.Join(dir, "table"), "--format", "jsonl"))
	sinktest.WantLines(t, strings.Fields(rows), `{"n":1}`, `{"n":2}`)
}

func TestBatchesShrinkToALimitThatTheUserMayNotSee(t *testing.T) {
	j, topic := newTopicJob(t, "max.message.bytes=2000")
	node := rig.SharedKafka(t)
	node.AddACLs(t,
		kadm.NewACLs().Allow(principal).AllowHosts("*").Topics(topic.Name).Operations(kadm.OpWrite, kadm.OpDescribe))
	j.sink["brokers"] = "[" + node.SASLAddress + "]"
	j.sink["sasl"] = fmt.Sprintf("{mechanism: plain, username: %s, password: %s}", rig.KafkaUser, rig.KafkaPassword)
	var want []string
	for _, width := range []int{20, 1500} {
		var records []string
		for n := range 200 {
			k := incompressible(len(want), width)
			records = append(records, pair(k, n))
			want = append(want, fmt.Sprint(k, "|", n))
		}
		j.arrive(records...)
	}
	j.ends(0, "DescribeConfigs")
	j.wantRows(want...)
	j.arrive(pair(incompressible(0, 5000), 0))
	j.refused("max.message.bytes")
}

// unsignedToken is a JWT that the test broker takes.
func unsignedToken(life time.Duration) string {
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, rig.KafkaUser, time.Now().Add(life).Unix())
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}

func TestKafkaLogsInWithOAuth(t *testing.T) {
	var isDown atomic.Bool
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch id, secret, _ := r.BasicAuth(); {
		case isDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case id != "ingest" || secret != "client-secret" || r.FormValue("scope") != "kafka":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, secret+r.FormValue("client_secret"))
		default:
			fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, unsignedToken(time.Hour))
		}
	}))
	defer issuer.Close()
	node, dir := rig.SharedKafka(t), t.TempDir()
	topic := sinktest.NewTopic(t, node.Address)
	j := sinktest.NewJob(t, topic.Target().Config, "k STRING, n BIGINT")
	open := func(oauth sinks.OAuth) error {
		j.Brokers = []string{node.SASLAddress}
		j.SASL = &sinks.SASL{Mechanism: "oauthbearer", OAuth: &oauth}
		return j.Open()
	}
	client := sinks.OAuth{
		TokenURL: issuer.URL, ClientID: "ingest", ClientSecret: "client-secret", Scope: "kafka",
		Extensions: map[string]string{"logicalCluster": "one"},
	}
	rig.Must(t, open(client))
	j.Write(sinks.Append, pair("client", 1))
	tokenFile := func(life time.Duration) sinks.OAuth {
		return sinks.OAuth{TokenFile: rig.WriteFile(t, filepath.Join(dir, "token"), unsignedToken(life)+"\n")}
	}
	rig.Must(t, open(tokenFile(time.Hour)))
	j.Write(sinks.Append, pair("file", 2))

	copied := sinktest.NewTopic(t, node.Address)
	rig.WriteFile(t, filepath.Join(dir, "secret"), "client-secret\n")
	file := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), fmt.Sprintf(`name: orders
source: {type: kafka, brokers: [%s], topics: [%s], schema: "k STRING, n INT",
  sasl: {mechanism: oauthbearer, token_url: %q, client_id: ingest, client_secret: client-secret, scope: kafka}}
outputs:
  table: {sink: {type: delta, path: table}, query: SELECT n FROM source}
  copy:
    sink: {type: kafka, brokers: [%[1]s], topic: %[4]s, sasl: {mechanism: oauthbearer, token_url: %[3]q,
      client_id: ingest, client_secret: "${file:secret}", scope: kafka, extensions: {logicalCluster: one}}}
checkpoint: checkpoint
`, node.SASLAddress, topic.Name, issuer.URL, copied.Name))
	rig.MustRun(t, rig.Ingest(t, "run", file, "--available-now"))
	rows := rig.MustRun(t, rig.Ingest(t, "table", "cat", filepath.Join(dir, "table"), "--format", "jsonl"))
	sinktest.WantLines(t, strings.Fields(rows), `{"n":1}`, `{"n":2}`)
	sinktest.WantLines(t, copied.Target().Rows(), "client|1", "file|2")

	sinktest.WantRefusal(t, open(tokenFile(-time.Hour)), "refused the login")
	client.ClientSecret = "wrong-secret"
	err := open(client)
	sinktest.WantRefusal(t, err, "invalid_client", "client_secret")
	if strings.Contains(fmt.Sprint(err), secretEnding) {
		t.Errorf("the secret is shown: %v", err)
	}
	isDown.Store(true)
	if err := open(client); err == nil || failure.IsPermanent(err) {
		t.Errorf("an outage of the token's issuer gave %v", err)
	}
}

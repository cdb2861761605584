package command

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// relay is a continuous job from the topic in to the topic out.
type relay struct {
	*workspace
	cluster *kfake.Cluster
	client  *kgo.Client
}

func newRelay(t *testing.T, interval string) relay {
	const text = `name: relay
source: {type: kafka, brokers: [%[1]q], topics: [in], schema: n INT}
query: SELECT n FROM source WHERE n > 0
sink: {type: kafka, brokers: [%[1]q], topic: out}
checkpoint: checkpoint
rejects: {max_ratio: 1}
trigger: continuous %[2]s
`
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out"))
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("in"),
		kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ProducerLinger(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	r := relay{newWorkspace(t), cluster, client}
	r.write("job.yaml", fmt.Sprintf(text, cluster.ListenAddrs()[0], interval))
	return r
}

func (r relay) produce(values ...string) {
	r.t.Helper()
	for _, n := range values {
		if err := r.client.ProduceSync(r.t.Context(), kgo.StringRecord(`{"n":`+n+"}")).FirstErr(); err != nil {
			r.t.Fatal(err)
		}
	}
}

// receive waits for the next messages.
func (r relay) receive(want ...string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	var got []string
	for len(got) < len(want) && ctx.Err() == nil {
		for record := range r.client.PollFetches(ctx).RecordsAll() {
			got = append(got, strings.Trim(string(record.Value), `{"n:}`))
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("received %q, want %q", got, want)
	}
}

func (r relay) stop(running *background, signal syscall.Signal) {
	r.t.Helper()
	if err := running.cmd.Process.Signal(signal); err != nil || running.exit() > 0 {
		r.t.Fatalf("exit %d, %v:\n%s", running.exit(), err, running.log())
	}
}

func TestContinuousRowsComeBeforeTheirPositionIsSaved(t *testing.T) {
	t.Parallel()
	r := newRelay(t, "1 hour")
	running := r.inBackground("run", "job.yaml")
	r.produce("1")
	r.receive("1")
	r.produce("0", "oops", "2")
	r.receive("2")
	r.stop(running, syscall.SIGKILL)

	running = r.inBackground("run", "job.yaml")
	r.receive("1", "2")
	r.produce("3")
	r.receive("3")
	r.stop(running, syscall.SIGTERM)
	if log := running.log(); strings.Count(log, "read=") != 1 || !strings.Contains(log, "read=5") {
		t.Errorf("want one batch of 5 records:\n%s", log)
	}

	r.produce("4")
	r.succeed(runJob...)
	r.receive("4")
	if rejects := r.rows("checkpoint/rejects"); len(rejects) != 1 {
		t.Errorf("the rejects are %q", rejects)
	}
}

func TestAContinuousPositionNeverPassesAMessageThatKafkaRefused(t *testing.T) {
	t.Parallel()
	r := newRelay(t, "10ms")
	r.produce("1")
	r.cluster.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		asked := request.(*kmsg.ProduceRequest)
		refusal := kmsg.ProduceResponseTopicPartition{ErrorCode: kerr.TopicAuthorizationFailed.Code}
		return &kmsg.ProduceResponse{Version: asked.Version, Topics: []kmsg.ProduceResponseTopic{{
			Topic: asked.Topics[0].Topic, TopicID: asked.Topics[0].TopicID,
			Partitions: []kmsg.ProduceResponseTopicPartition{refusal},
		}}}, nil, true
	})
	if got := r.run("run", "job.yaml"); got.exit != 2 {
		t.Fatalf("exit %d:\n%s", got.exit, got.stderr)
	}
	r.succeed(runJob...)
	r.receive("1")
}

func TestContinuousFilesToTheConsole(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", "name: show\nsource: {type: files, path: in, format: text}\nsink: {type: console}\n"+
		"checkpoint: checkpoint\ntrigger: continuous 1 hour\n")
	w.write("in/1", "first")
	screen, err := os.Create(w.path("screen"))
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	cmd := w.command("run", "job.yaml")
	cmd.Stdout = screen
	running := w.launch(cmd)
	shows := func(text string) func() bool {
		return func() bool {
			shown, _ := os.ReadFile(screen.Name())
			return strings.Contains(string(shown), text)
		}
	}
	running.until("the first row", shows("| first |"))
	w.write("in/2", "second")
	running.until("the second row", shows("| second |"))
	relay{workspace: w}.stop(running, syscall.SIGTERM)
	if got := w.succeed(runJob...); got.stdout != "" {
		t.Errorf("files were read again:\n%s", got.stdout)
	}
}

func TestWhatAContinuousTriggerRefuses(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	const count = "\nquery: SELECT count(*) FROM source\noutput_mode: complete"
	for rest, mention := range map[string]string{
		"continuous\nsink: {type: console}":            "continuous 1 second",
		"continuous 1s\nsink: {type: delta, path: t}":  "only to kafka or the console",
		"continuous 1s\nsink: {type: console}" + count: "no state",
	} {
		w.write("job.yaml", "name: a\nsource: {type: rate}\ncheckpoint: c\ntrigger: "+rest)
		w.refuse([]string{"check", "job.yaml"}, "job.yaml:4:", mention)
	}
}

package rig

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// sparkDefaults keep Spark small, quick to start and on 127.0.0.1.
const sparkDefaults = `
spark.master local[2]
spark.driver.memory 1500m
spark.driver.bindAddress 127.0.0.1
spark.driver.host 127.0.0.1
spark.driver.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m
spark.executor.memory 512m
spark.executor.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
spark.ui.enabled false
spark.ui.showConsoleProgress false
spark.log.level WARN
spark.sql.shuffle.partitions 1
spark.sql.codegen.wholeStage false
spark.databricks.delta.snapshotPartitions 1
spark.python.authenticate.socketTimeout 120s
spark.master.rest.enabled false
spark.connect.grpc.binding.address 127.0.0.1
`

// WithSpark points a command from [Ingest] or [Command] at the installed Spark, with its Delta and Kafka
// connectors and the jars of the given further folders of .tools.
func WithSpark(t testing.TB, cmd *exec.Cmd, jars ...string) *exec.Cmd {
	t.Helper()
	homes, _ := filepath.Glob(filepath.Join(Tool(t, "python"), "lib", "python*", "site-packages", "pyspark"))
	if len(homes) == 0 {
		t.Fatal("no pyspark; run integration/tools/install.sh spark_engine")
	}
	var classPath []string
	for _, folder := range append(jars, "spark", "spark_engine") {
		classPath = append(classPath, filepath.Join(Tool(t, folder), "*"))
	}
	dir := wholeRun{t}.TempDir()
	path := strings.Join(classPath, ":")
	WriteFile(t, filepath.Join(dir, "spark-defaults.conf"), sparkDefaults+
		"spark.driver.extraClassPath "+path+"\nspark.executor.extraClassPath "+path+
		"\nspark.local.dir "+dir+"\nspark.sql.warehouse.dir "+filepath.Join(dir, "warehouse")+"\n")
	// A home without pyspark.zip makes Spark's Python workers use the installed package, which is compiled and starts
	// sooner.
	for _, folder := range []string{"bin", "jars"} {
		Must(t, os.Symlink(filepath.Join(homes[0], folder), filepath.Join(dir, folder)))
	}
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, "SPARK_HOME="+dir, "SPARK_CONF_DIR="+dir,
		"PYSPARK_PYTHON="+Tool(t, "python", "bin", "python"), "SPARK_WORKER_DIR="+dir,
		"SPARK_DAEMON_MEMORY=2g", "SPARK_DAEMON_JAVA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	return cmd
}

// startSparkProgram starts one of the programs in Spark's bin folder.
func startSparkProgram(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return Start(t, WithSpark(t,
		tethered(t, "sh", append([]string{"-c", `exec "$SPARK_HOME/bin/$0" "$@"`, program}, args...)...)))
}

var sparkConnect struct {
	sync.Mutex
	address string
}

// WithSparkConnect points a command from [Ingest] or [Command] at the run's Spark Connect server, which the first
// caller starts.
func WithSparkConnect(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	sparkConnect.Lock()
	defer sparkConnect.Unlock()
	if sparkConnect.address == "" {
		address := FreeAddress(t)
		server := startSparkProgram(wholeRun{t}, "spark-submit",
			"--class", "org.apache.spark.sql.connect.service.SparkConnectServer",
			"--conf", "spark.connect.grpc.binding.port="+portOf(address),
			"--conf", "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
			"--conf", "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
			"spark-internal")
		server.Await(t, "a Spark Connect server", func() bool {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
			return err == nil && conn.Close() == nil
		})
		sparkConnect.address = address
	}
	cmd.Env = append(cmd.Env, "SPARK_REMOTE=sc://"+sparkConnect.address,
		"PYSPARK_PYTHON="+Tool(t, "python", "bin", "python"))
	return cmd
}

// SparkCluster is a standalone master and its workers, each a process.
type SparkCluster struct {
	// Master is a value for spark.master.
	Master  string
	Workers []*Process
}

// StartSparkCluster starts workers of one core each, and waits until the master has them all.
func StartSparkCluster(t testing.TB, workers int) *SparkCluster {
	t.Helper()
	address, page := FreeAddress(t), FreeAddress(t)
	c := &SparkCluster{Master: "spark://" + address}
	master := startSparkProgram(t, "spark-class", "org.apache.spark.deploy.master.Master", "--host", "127.0.0.1",
		"--port", portOf(address), "--webui-port", portOf(page))
	for range workers {
		c.Workers = append(c.Workers, startSparkProgram(t, "spark-class", "org.apache.spark.deploy.worker.Worker",
			"--host", "127.0.0.1", "--webui-port", portOf(FreeAddress(t)),
			"--cores", "1", "--memory", "512m", c.Master))
	}
	master.Await(t, "the workers", func() bool {
		response, err := http.Get("http://" + page + "/json/")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		var state struct{ AliveWorkers int }
		return json.NewDecoder(response.Body).Decode(&state) == nil && state.AliveWorkers == workers
	})
	return c
}

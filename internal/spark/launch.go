package spark

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
)

// Options say how a program runs.
type Options struct {
	// Conf holds Spark's own settings, each as key=value.
	Conf         []string
	AvailableNow bool
	// Stop, once closed, ends the run after the current batch.
	Stop <-chan struct{}
	// Output takes all that Spark prints.
	Output io.Writer

	// An error from one of these ends the run at once. Ready is called when Spark can run
	// the job and has written nothing, Running about once a second, and Batch with each progress report.
	Ready, Running func() error
	Batch          func(progress json.RawMessage) error
}

// ErrStopped means that a run was stopped before its query began.
var ErrStopped = errors.New("stopped before Spark had started")

// message is a line from launch.py.
type message struct {
	Kind     string
	Progress json.RawMessage
	Message  string
}

// Run runs the program to its end: on the Spark Connect server that SPARK_REMOTE names, or else through spark-submit.
func (p *Program) Run(ctx context.Context, options Options) error {
	folder, err := os.MkdirTemp("", "ingest-spark")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd, err := p.command(ctx, filepath.Join(folder, "launch.py"), options)
	if err != nil {
		return err
	}
	for name, text := range map[string]string{"job.py": p.Text, "launch.py": part("launch")} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(folder, "control"))
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := cmd.Start(); err != nil {
		return failure.Permanentf("cannot start Spark: %w", err)
	}
	said := make(chan string, 1)
	go func() { said <- converse(ctx, listener, options, cancel) }()
	err = cmd.Wait()
	listener.Close()
	if ctx.Err() != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Most often none of the group is left.
	}
	complaint := <-said
	return cmp.Or(context.Cause(ctx), outcome(err, complaint))
}

func (p *Program) command(ctx context.Context, script string, options Options) (*exec.Cmd, error) {
	program := cmp.Or(os.Getenv("PYSPARK_PYTHON"), "python3")
	args := []string{script}
	advice := `install it with pip install "pyspark[connect]" psycopg PyMySQL, ` +
		`or set PYSPARK_PYTHON to a Python that has it`
	if os.Getenv("SPARK_REMOTE") == "" {
		program = "spark-submit"
		args = []string{"--deploy-mode", "client", "--conf", "spark.log.level=WARN"}
		if home := os.Getenv("SPARK_HOME"); home != "" {
			program = filepath.Join(home, "bin", program)
		}
		for _, setting := range options.Conf {
			args = append(args, "--conf", setting)
		}
		args = append(args, script)
	} else {
		args = append(args, options.Conf...)
	}
	if options.AvailableNow {
		args = append(args, "--available-now")
	}
	if _, err := exec.LookPath(program); err != nil {
		return nil, failure.Permanentf("Spark is missing: cannot run %s. "+
			"Install Java 17 and run pip install pyspark==4.1.2, set SPARK_HOME to a Spark that you have, "+
			"or set SPARK_REMOTE to a Spark Connect server, as in sc://host:15002", program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(append(os.Environ(), p.secrets...), "INGEST_PYTHON_ADVICE="+advice)
	cmd.Stdout, cmd.Stderr = options.Output, options.Output
	// A terminal's Ctrl-C must reach only us, or the JVM would end in mid-batch.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The program stops its query when the socket closes. It is killed if it does not.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 30*time.Second
	return cmd, nil
}

// converse serves the program until it hangs up, and returns its complaint, if it had one.
func converse(
	ctx context.Context, listener net.Listener, options Options, abort context.CancelCauseFunc,
) (complaint string) {
	connected := make(chan net.Conn, 1)
	go func() {
		defer close(connected)
		if conn, err := listener.Accept(); err == nil {
			connected <- conn
		}
	}()
	var conn net.Conn
	select {
	case <-options.Stop:
		abort(ErrStopped)
	case conn = <-connected:
	}
	if conn == nil {
		return ""
	}
	defer conn.Close()
	go func() {
		select {
		case <-options.Stop:
			fmt.Fprintln(conn, "stop")
			<-ctx.Done()
		case <-ctx.Done():
		}
		conn.Close()
	}()
	for lines := json.NewDecoder(conn); ; {
		var m message
		if lines.Decode(&m) != nil {
			return complaint
		}
		if m.Kind == "failed" {
			complaint = m.Message
		} else if err := answer(m, conn, options); err != nil {
			abort(err)
			return ""
		}
	}
}

func answer(m message, conn net.Conn, options Options) error {
	switch m.Kind {
	case "batch":
		return options.Batch(m.Progress)
	case "running":
		return options.Running()
	}
	select {
	case <-options.Stop:
		return ErrStopped
	default:
	}
	err := options.Ready()
	if err == nil {
		_, err = fmt.Fprintln(conn, "go")
	}
	return err
}

// outcome gives the program's exit code its meaning.
func outcome(err error, complaint string) error {
	const needsPerson, takenOver = 2, 3
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case !exited:
		return err
	case complaint == "":
		return fmt.Errorf("the Spark process ended with %w; its own messages are above", err)
	case exit.ExitCode() == takenOver:
		return failure.ErrTakenOver
	case exit.ExitCode() == needsPerson:
		return failure.Permanent(errors.New(complaint))
	default:
		return errors.New(complaint)
	}
}

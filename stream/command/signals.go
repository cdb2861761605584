package command

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// stopOnSignal returns a channel that the first SIGINT or SIGTERM closes. The second ends the process.
func stopOnSignal(log *slog.Logger) <-chan struct{} {
	signals := make(chan os.Signal, 2)
	stop := make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		log.Info("stopping after the current batch; a second signal stops at once")
		close(stop)
		<-signals
		os.Exit(exitFailed)
	}()
	return stop
}

package cli

import (
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// pipe is standard output. When its reader has gone, as head does, the command cleans up and ends without a word.
type pipe struct {
	closed   atomic.Bool
	onClosed func()
}

func newPipe(onClosed func()) *pipe {
	// Otherwise the signal would end the process before its run is logged.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return &pipe{onClosed: onClosed}
}

func (p *pipe) Write(data []byte) (int, error) {
	n, err := os.Stdout.Write(data)
	if errors.Is(err, syscall.EPIPE) && !p.closed.Swap(true) {
		p.onClosed()
	}
	return n, err
}

// silence keeps all further messages back.
func (c *cli) silence() {
	if c.quiet = true; c.display != nil {
		c.display.mu.Lock()
		defer c.display.mu.Unlock()
		c.display.silent = true
	}
}

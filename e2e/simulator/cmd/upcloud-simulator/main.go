// Command upcloud-simulator says what a load would cost and what would happen to its pods, by running the real controller in virtual time.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"
)

// version is set by the linker.
var version = "dev"

// Exit codes, as karpenter-upcloud has them.
const (
	exitFailed = 1
	exitUsage  = 2
)

// failure is an error of a simulation. Any other error is one of the command line or the input.
type failure struct{ error }

func main() {
	if os.Getenv(workerVariable) != "" {
		runWorker()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err == nil {
		return
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(os.Stderr, "upcloud-simulator:", printable(line))
	}
	if errors.As(err, &failure{}) {
		os.Exit(exitFailed)
	}
	os.Exit(exitUsage)
}

// printable keeps text from a user's file from controlling the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return -1
		}
		return r
	}, text)
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

// workerVariable tells this program that it is one run. Each run needs a process of its own.
const workerVariable = "UPCLOUD_SIMULATOR_WORKER"

// message is what a worker prints. Only its last has a Result.
type message struct {
	Progress float64
	Result   *replay.Result
}

// runWorker reads a request from standard input, and ends the process. If its parent dies, so does it, at its next message.
func runWorker() {
	bubble.Main(func() error {
		var request replay.Request
		if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
			return err
		}
		out := json.NewEncoder(os.Stdout)
		result, err := replay.Run(context.Background(), request, func(share float64) { _ = out.Encode(message{Progress: share}) })
		if err != nil {
			return err
		}
		return out.Encode(message{Progress: 1, Result: &result})
	})
}

// runAll runs as many requests at once as there are cores.
func runAll(ctx context.Context, requests []replay.Request, shown *progress) ([]replay.Result, error) {
	defer shown.end()
	results := make([]replay.Result, len(requests))
	workers, working := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, request := range requests {
		workers.Go(func() (err error) {
			results[i], err = runInWorker(working, request, func(share float64) { shown.set(i, share) })
			return err
		})
	}
	err := workers.Wait()
	return results, cmp.Or(context.Cause(ctx), err)
}

func runInWorker(ctx context.Context, request replay.Request, progress func(float64)) (replay.Result, error) {
	self, err := os.Executable()
	if err != nil {
		return replay.Result{}, err
	}
	input, err := json.Marshal(request)
	if err != nil {
		return replay.Result{}, err
	}
	var stderr strings.Builder
	worker := exec.CommandContext(ctx, self)
	worker.Env = []string{workerVariable + "=true"}
	worker.Stdin = bytes.NewReader(input)
	worker.Stderr = &stderr
	stdout, err := worker.StdoutPipe()
	if err := cmp.Or(err, worker.Start()); err != nil {
		return replay.Result{}, err
	}
	var last message
	for messages := json.NewDecoder(stdout); messages.Decode(&last) == nil; {
		progress(last.Progress)
	}
	unexpected, _ := io.ReadAll(stdout) // Wait reports a failure.
	if err := worker.Wait(); err != nil || last.Result == nil {
		return replay.Result{}, fmt.Errorf("the simulation of %s has failed (%v):\n%s%s", request.Policy, worker.ProcessState, unexpected, stderr.String())
	}
	return *last.Result, nil
}

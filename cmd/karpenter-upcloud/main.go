// Command karpenter-upcloud runs Karpenter on UpCloud's managed Kubernetes.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/wiring"
)

// version is set by the linker.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	program := cli.Program{Version: version, Check: wiring.Check, Run: wiring.Run, PrintFlags: core.PrintFlags}
	code := cli.Execute(ctx, program, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

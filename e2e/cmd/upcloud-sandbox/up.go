package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
)

const readyMessage = `The sandbox is up. UpCloud and its servers are simulated. In another shell:

  . %s
  kubectl apply -f deploy/examples/general.yaml
  kubectl create deployment hello --image=simulated --replicas=3
  kubectl get nodeclaims --watch
  bin/upcloud-sandbox fault --help

Logs are in %s. Ctrl-C stops everything.
`

func upCommand() *cobra.Command {
	var l launcher
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a cluster that you can use with kubectl, until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			err := l.run(ctx, cmd.ErrOrStderr(), func(s *sandbox.Sandbox) error {
				control := httptest.NewServer(faults.Handler(s.Testbed))
				defer control.Close()
				env, err := s.WriteEnv(controlVariable + "=" + control.URL)
				if err != nil {
					return err
				}
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), readyMessage, env, s.Path("logs"))
				select {
				case <-ctx.Done():
					return nil
				case err := <-s.Failed():
					return err
				}
			})
			if errors.Is(err, context.Canceled) {
				return nil // An interrupt is the normal way to end this command, also during start-up.
			}
			return err
		},
	}
	l.addFlags(cmd)
	cmd.Flags().StringVar(&l.timing, "timing", "fast", "speed of the simulated UpCloud: instant, fast (a boot takes 3 s) or recorded (2 min)")
	cmd.Flags().DurationVar(&l.hour, "hour", time.Hour, "how long a billed hour lasts; shorten it to see empty nodes removed at the end of their paid hour")
	cmd.Flags().BoolVar(&l.noController, "no-controller", false, "install the CRDs and RBAC, but do not start the controller")
	cmd.Flags().BoolVar(&l.bare, "bare", false, "install nothing of the provider, so that you can try its charts")
	cmd.Flags().BoolVar(&l.nodeGroups, "node-groups", false, "start with the Nodes of three node groups: system, app and db")
	return cmd
}

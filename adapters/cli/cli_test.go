package cli_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli"
)

func TestExecute(t *testing.T) {
	for name, c := range map[string]struct {
		args             []string
		checkErr, runErr error
		exit             int
		stdout, stderr   string
	}{
		"flags go to the controller": {args: []string{"--log-level", "debug"}, stdout: "^$", stderr: "^$"},
		"bad settings": {
			checkErr: errors.Join(errors.New("one"), errors.New("two")), runErr: assert.AnError,
			exit: 2, stdout: "^$", stderr: "^karpenter-upcloud: one\nkarpenter-upcloud: two\n$",
		},
		"a failure": {runErr: errors.New("refused"), exit: 1, stdout: "^$", stderr: "^karpenter-upcloud: refused\n$"},
		"version":   {args: []string{"version"}, checkErr: assert.AnError, stdout: "^v1.2.3\n$", stderr: "^$"},
		"help":      {args: []string{"--help"}, checkErr: assert.AnError, stdout: "(?s)UPCLOUD_TOKEN.*completion.*core's flags", stderr: "^$"},
	} {
		var stdout, stderr strings.Builder
		exit := cli.Execute(t.Context(), cli.Program{
			Version:    "v1.2.3",
			Check:      func([]string) error { return c.checkErr },
			Run:        func(context.Context, string) error { return c.runErr },
			PrintFlags: func(w io.Writer) { _, _ = io.WriteString(w, "core's flags") },
		}, append([]string{}, c.args...), &stdout, &stderr)

		assert.Equal(t, c.exit, exit, name)
		assert.Regexp(t, c.stdout, stdout.String(), name)
		assert.Regexp(t, c.stderr, stderr.String(), name)
	}
}

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const maxMessageBytes = 1 << 16

// Handler applies each posted Request to the sandbox.
func Handler(b *testbed.Testbed) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request Request
		err := json.NewDecoder(io.LimitReader(r.Body, maxMessageBytes)).Decode(&request)
		if err == nil {
			err = Apply(r.Context(), b, request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
}

var loopbackURL = regexp.MustCompile(`^http://127\.0\.0\.1:[0-9]+$`)

// ErrNoSandbox means that the address is not a loopback URL, so it cannot be a sandbox's.
var ErrNoSandbox = errors.New("not a sandbox's address")

// Send posts the request to a sandbox's Handler.
func Send(ctx context.Context, address string, r Request) error {
	if !loopbackURL.MatchString(address) {
		return ErrNoSandbox
	}
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("the sandbox does not respond; start one with `make sandbox` (%w)", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	message, _ := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes))
	return errors.New(strings.TrimSpace(string(message)))
}

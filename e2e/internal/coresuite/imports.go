//go:build coresuite

package coresuite

// `go mod tidy` does not look at another module's tests. This keeps what the suites import in go.mod.
import _ "sigs.k8s.io/karpenter/test/pkg/environment/common"

// Package deploy holds the manifests that install the provider.
package deploy

import "embed"

// Manifests holds crds/, rbac.yaml and examples/.
//
//go:embed crds rbac.yaml examples
var Manifests embed.FS

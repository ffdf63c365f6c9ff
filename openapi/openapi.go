// Package openapi holds our description of the UpCloud calls that the provider
// makes. The client is generated from it, and the simulated API checks every
// request against it.
package openapi

import _ "embed"

//go:embed upcloud.yaml
var description string

// Description returns the OpenAPI document, as YAML.
func Description() []byte { return []byte(description) }

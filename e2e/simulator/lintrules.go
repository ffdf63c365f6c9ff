//go:build ruleguard

// Package simulator keeps the language of the lint rules in this module's go.mod, where golangci-lint looks for it.
package simulator

import _ "github.com/quasilyte/go-ruleguard/dsl"

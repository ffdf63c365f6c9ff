package state

import (
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
)

// Loads is a part of the state: the history of each NodePool, by its name. It is safe for concurrent use, if Set is given a new map.
type Loads struct {
	Guarded[map[string]load.History]
}

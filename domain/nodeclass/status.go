package nodeclass

import "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"

// Version identifies one generation of one NodeClass. The zero value stands for every NodeClass.
type Version struct {
	UID        string
	Generation int64
}

// Resolved is the last values that passed their checks. They keep a NodeClass usable through an outage.
type Resolved struct {
	Template      cluster.Template
	ServerGroupID string
	// GPUTemplate is the zero value if GPU plans boot Template too.
	GPUTemplate cluster.Template
}

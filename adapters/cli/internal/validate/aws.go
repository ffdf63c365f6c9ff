package validate

import (
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
)

// awsFields says what takes the place of each field of an EC2NodeClass.
var awsFields = map[string]string{
	"spec.tags":                             "use spec.serverLabels",
	"spec.blockDeviceMappings":              "use spec.storage, with size, tier and encrypted",
	"spec.amiFamily":                        "use spec.templateUUID, or leave it out to follow the cluster's version",
	"spec.amiSelectorTerms":                 "use spec.templateUUID, or leave it out to follow the cluster's version",
	"spec.securityGroupSelectorTerms":       "use spec.firewall",
	"spec.associatePublicIPAddress":         "use spec.publicNetworkAccess",
	"spec.placementGroupSelector":           "use spec.serverGroupUUID",
	"spec.networkInterfaces":                "use spec.utilityNetworkAccess and spec.publicNetworkAccess",
	"spec.instanceStorePolicy":              "use spec.storage, because a server has only its root disk",
	"spec.subnetSelectorTerms":              "remove it, because nodes join the cluster's own network",
	"spec.role":                             "remove it, because a server has no identity at UpCloud",
	"spec.instanceProfile":                  "remove it, because a server has no identity at UpCloud",
	"spec.metadataOptions":                  "remove it, because UpCloud's metadata service has no such settings",
	"spec.detailedMonitoring":               "remove it, because UpCloud has no such setting",
	"spec.capacityReservationSelectorTerms": "remove it, because UpCloud has no capacity reservations",
	"spec.ipPrefixCount":                    "remove it, because Cilium gives pods their addresses",
	"spec.context":                          "remove it, because UpCloud has no such setting",
	"spec.kubelet.podsPerCore":              "use spec.kubelet.maxPods",
	"spec.kubelet.cpuCFSQuota":              "use spec.kubeletArgs with cpu-cfs-quota",
}

// describeUnknown explains a field that the schema lacks.
func describeUnknown(schema *crdSchema, path string) (message, fix string) {
	if fix, isAWS := awsFields[path]; isAWS && schema == classSchema() {
		return "it is a field of AWS's EC2NodeClass", fix
	}
	if path == templateSpec+".kubelet" {
		return "there is no such field", "move it to the UpCloudNodeClass's spec.kubelet"
	}
	return "there is no such field", spelling.DidYouMean(path[strings.LastIndex(path, ".")+1:], schema.siblings(path), "remove it, or check its indentation")
}

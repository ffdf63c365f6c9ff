package drift

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// HashVersion names the list of fields below. It starts at v3 because the
// upcloud-tools provider stores "v2" under the same annotation.
const HashVersion = "v3"

// Hash is a digest of the settings that are fixed when a node of this plan boots.
//
// A setting at its default adds nothing, so setting a default explicitly causes no drift,
// and a new field does not change the hashes of existing NodeClasses.
func (t Target) Hash(p plan.Plan) string { return t.fields(p).digest() }

func (t Target) fields(p plan.Plan) (f fields) {
	t.addMachine(&f, p)
	addCapacity(&f, t.Class.Kubelet.Capacity, p)
	t.addKubelet(&f)
	for key, value := range t.Class.Labels {
		f.add("label", key, value)
	}
	for _, taint := range t.Class.Taints {
		f.add("taint", taint.Key, taint.Value, taint.Effect)
	}
	for _, key := range t.Class.SSHKeys {
		f.add("sshKey", key)
	}
	f.addIf(t.Class.UserData != "", "userData", t.Class.UserData)
	return f
}

func (t Target) addMachine(f *fields, p plan.Plan) {
	// This version of the hash has the tier that the NodeClass asks for, and not a private template's.
	disk := t.Class.RootDisk(p, t.Cluster, cluster.Template{SizeGB: t.Template.SizeGB})
	f.addIf(!p.IsBundle(), "disk", disk.SizeGB, disk.Tier)
	f.addIf(disk.Encrypted, "encrypted")

	interfaces := t.Class.Interfaces(t.Cluster)
	f.addIf(interfaces.Public, "public")
	f.addIf(interfaces.Utility, "utility")
	f.addIf(t.Class.ServerGroupID != "", "serverGroup", t.Class.ServerGroupID)
}

func addCapacity(f *fields, set capacity.Settings, p plan.Plan) {
	defaults := capacity.Defaults(p, set.MaxPods)
	f.addIf(defaults.MaxPods != capacity.DefaultMaxPods, "maxPods", set.MaxPods)
	for resource, amount := range set.KubeReserved {
		f.addIf(amount != defaults.KubeReserved[resource], "kubeReserved", resource, amount)
	}
	for resource, amount := range set.SystemReserved {
		f.addIf(amount != defaults.SystemReserved[resource], "systemReserved", resource, amount)
	}
	for signal, threshold := range set.EvictionHard {
		f.addIf(threshold != defaults.EvictionHard[signal], "evictionHard", signal, threshold)
	}
}

func (t Target) addKubelet(f *fields) {
	k := t.Class.Kubelet
	for signal, soft := range k.EvictionSoft {
		f.add("evictionSoft", signal, soft.Threshold, soft.Grace)
	}
	f.addIf(k.EvictionMaxPodGraceSeconds != 0, "evictionMaxPodGrace", k.EvictionMaxPodGraceSeconds)
	high, low := k.ImageGC()
	f.addIf(high != nodeclass.DefaultImageGCHighPercent, "imageGCHigh", high)
	f.addIf(low != nodeclass.DefaultImageGCLowPercent, "imageGCLow", low)
	// Resolvers are tried in order, so this one list is not a set.
	f.add("clusterDNS", t.DNS())
	for _, flag := range k.Flags {
		f.add("flag", flag.Name, flag.Value)
	}
}

// fields is a set of settings. Each part is quoted, so no value can be mistaken for another field.
type fields []string

func (f *fields) add(name string, values ...any) {
	for _, value := range values {
		name += fmt.Sprintf(" %+q", fmt.Sprint(value))
	}
	*f = append(*f, name)
}

func (f *fields) addIf(set bool, name string, values ...any) {
	if set {
		f.add(name, values...)
	}
}

func (f fields) digest() string {
	slices.Sort(f)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(f), "\n")))
	return hex.EncodeToString(sum[:8])
}

// specFields gives the NodeClass's field for each setting of the hash.
var specFields = map[string]string{
	"disk":                "spec.storage",
	"encrypted":           "spec.storage.encrypted",
	"public":              "spec.publicNetworkAccess",
	"utility":             "spec.utilityNetworkAccess",
	"serverGroup":         "spec.serverGroupUUID",
	"maxPods":             "spec.kubelet.maxPods",
	"kubeReserved":        "spec.kubelet.kubeReserved",
	"systemReserved":      "spec.kubelet.systemReserved",
	"evictionHard":        "spec.kubelet.evictionHard",
	"evictionSoft":        "spec.kubelet.evictionSoft",
	"evictionMaxPodGrace": "spec.kubelet.evictionMaxPodGracePeriod",
	"imageGCHigh":         "spec.kubelet.imageGCHighThresholdPercent",
	"imageGCLow":          "spec.kubelet.imageGCLowThresholdPercent",
	"clusterDNS":          "spec.kubelet.clusterDNS",
	"flag":                "spec.kubeletArgs",
	"label":               "spec.labels",
	"taint":               "spec.taints",
	"sshKey":              "spec.sshKeys",
	"userData":            "spec.userData",
}

// fieldHashLength is short, because a field's hash only names a cause. It never decides on drift.
const fieldHashLength = 8

// FieldHashes holds a hash for each field that is not at its default, by the field's path.
type FieldHashes map[string]string

// FieldHashes divides Hash by field.
func (t Target) FieldHashes(p plan.Plan) FieldHashes {
	byPath := map[string]fields{}
	for _, setting := range t.fields(p) {
		name, _, _ := strings.Cut(setting, " ")
		path := cmp.Or(specFields[name], "spec")
		byPath[path] = append(byPath[path], setting)
	}
	hashes := FieldHashes{}
	for path, settings := range byPath {
		hashes[path] = settings.digest()[:fieldHashLength]
	}
	return hashes
}

// ChangedIn returns the paths of the fields that differ, sorted.
func (h FieldHashes) ChangedIn(other FieldHashes) (paths []string) {
	for _, hashes := range []FieldHashes{h, other} {
		for path := range hashes {
			if h[path] != other[path] {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

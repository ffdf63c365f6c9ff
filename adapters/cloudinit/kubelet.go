package cloudinit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api/v1"
	kubelet "k8s.io/kubelet/config/v1beta1"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// kubeletConfig leaves out the address and the provider ID, which the boot script adds.
func kubeletConfig(node join.Node) (string, error) {
	config := kubelet.KubeletConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: kubelet.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
		// The node may have a public address and no firewall. The read-only port is off by default.
		Authentication: kubelet.KubeletAuthentication{
			Anonymous: kubelet.KubeletAnonymousAuthentication{Enabled: new(false)},
			Webhook:   kubelet.KubeletWebhookAuthentication{Enabled: new(true)},
			X509:      kubelet.KubeletX509Authentication{ClientCAFile: caPath},
		},
		Authorization:            kubelet.KubeletAuthorization{Mode: kubelet.KubeletAuthorizationModeWebhook},
		RotateCertificates:       true,
		CgroupDriver:             "systemd",
		ContainerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
		ClusterDomain:            "cluster.local",
		// UpCloud cuts a reclaimed spot server's power 30 s after asking it to shut down.
		ShutdownGracePeriod:             metav1.Duration{Duration: 30 * time.Second},
		ShutdownGracePeriodCriticalPods: metav1.Duration{Duration: 5 * time.Second},
	}
	for _, address := range node.Kubelet.ClusterDNS {
		config.ClusterDNS = append(config.ClusterDNS, address.String())
	}
	for _, taint := range node.Taints {
		config.RegisterWithTaints = append(config.RegisterWithTaints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	setResources(&config, node.Kubelet)
	return marshalSet(config)
}

//nolint:gosec // The CRD bounds these numbers well inside int32.
func setResources(config *kubelet.KubeletConfiguration, k nodeclass.Kubelet) {
	config.MaxPods = int32(k.Capacity.MaxPods)
	config.KubeReserved = quantities(k.Capacity.KubeReserved)
	config.SystemReserved = quantities(k.Capacity.SystemReserved)

	config.EvictionHard = map[string]string{}
	config.EvictionSoft = map[string]string{}
	config.EvictionSoftGracePeriod = map[string]string{}
	for signal, threshold := range k.Capacity.EvictionHard {
		config.EvictionHard[string(signal)] = threshold.String()
	}
	for signal, soft := range k.EvictionSoft {
		config.EvictionSoft[string(signal)] = soft.Threshold.String()
		config.EvictionSoftGracePeriod[string(signal)] = soft.Grace.String()
	}
	config.EvictionMaxPodGracePeriod = int32(k.EvictionMaxPodGraceSeconds)

	high, low := k.ImageGC()
	config.ImageGCHighThresholdPercent = new(int32(high))
	config.ImageGCLowThresholdPercent = new(int32(low))
}

func quantities(amounts capacity.Amounts) map[string]string {
	text := map[string]string{}
	for name, amount := range amounts {
		text[string(name)] = name.Format(amount)
	}
	return text
}

// marshalSet writes only what was set. The type's zero values would otherwise
// be written too, among them fields that an older kubelet does not know.
func marshalSet(config kubelet.KubeletConfiguration) (string, error) {
	set, setErr := runtime.DefaultUnstructuredConverter.ToUnstructured(&config)
	unset, unsetErr := runtime.DefaultUnstructuredConverter.ToUnstructured(&kubelet.KubeletConfiguration{})
	if err := cmp.Or(setErr, unsetErr); err != nil {
		return "", err
	}
	subtract(set, unset)
	encoded, err := yaml.Marshal(set)
	return string(encoded), err
}

func subtract(set, unset map[string]any) {
	maps.DeleteFunc(set, func(key string, value any) bool {
		switch value := value.(type) {
		case map[string]any:
			zero, _ := unset[key].(map[string]any)
			subtract(value, zero)
			return len(value) == 0
		case []any:
			return false
		default:
			return value == unset[key]
		}
	})
}

// bootstrapKubeconfig works for both join methods, token and certificate. With either credential the kubelet
// requests its own certificate, whose key never leaves the server.
func bootstrapKubeconfig(node join.Node) (string, error) {
	const name = "bootstrap"
	encoded, err := yaml.Marshal(kubeconfig.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Contexts: []kubeconfig.NamedContext{{Name: name, Context: kubeconfig.Context{Cluster: name, AuthInfo: name}}},
		Clusters: []kubeconfig.NamedCluster{{Name: name, Cluster: kubeconfig.Cluster{Server: node.ControlPlane.Endpoint, CertificateAuthority: caPath}}},
		AuthInfos: []kubeconfig.NamedAuthInfo{{Name: name, AuthInfo: kubeconfig.AuthInfo{
			Token:                 node.Credential.Token.Reveal(),
			ClientCertificateData: []byte(node.Credential.Certificate),
			ClientKeyData:         []byte(node.Credential.Key.Reveal()),
		}}},
	})
	return string(encoded), err
}

var (
	// systemd reads the flags twice: as a double-quoted value in an environment
	// file, and then as words with quotes of their own.
	escapeWord  = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	escapeValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
)

// kubeletFlags returns the value of KUBELET_EXTRA_ARGS, without the surrounding double quotes.
func kubeletFlags(node join.Node) string {
	flags := []string{"--cloud-provider=external", "--hostname-override=" + node.Name, "--node-labels=" + selfSetLabels(node.Labels)}
	for _, flag := range node.Kubelet.Flags {
		if flag.Value == "" {
			flags = append(flags, "--"+flag.Name)
		} else {
			flags = append(flags, "--"+flag.Name+"="+flag.Value)
		}
	}
	for i, flag := range flags {
		if strings.ContainsAny(flag, " \t\r\n\"'\\") {
			flags[i] = `"` + escapeWord.Replace(flag) + `"`
		}
	}
	return escapeValue.Replace(strings.Join(flags, " "))
}

// selfSetLabels drops the labels that a kubelet refuses to start with.
// Karpenter puts those on the Node when it registers.
func selfSetLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		domain, _, hasDomain := strings.Cut(key, "/")
		reserved := hasDomain && (strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io"))
		if !reserved || kubeletapis.IsKubeletLabel(key) {
			pairs = append(pairs, key+"="+labels[key])
		}
	}
	return strings.Join(pairs, ",")
}

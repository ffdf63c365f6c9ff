// Package kubelet simulates a kubelet. It knows only what the server's user
// data put on its disk, and has only the permissions of those credentials.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/guest"
)

// Settings are what a kubelet is started with.
type Settings struct {
	Config kubeletconfig.KubeletConfiguration
	// Flags are keyed by name, without dashes.
	Flags  map[string]string
	Labels map[string]string

	bootstrap *rest.Config
}

// FlagSet reports whether a kubelet takes the flag of this name.
type FlagSet func(name string) bool

// AnyFlag is the FlagSet for when there is no real kubelet to ask.
func AnyFlag(string) bool { return true }

// RealFlags asks the real kubelet which flags it takes.
func RealFlags(ctx context.Context, program string) (FlagSet, error) {
	help, err := exec.CommandContext(ctx, program, "--help").Output()
	if err != nil {
		return nil, fmt.Errorf("asking the kubelet for its flags: %w", err)
	}
	flags := sets.New[string]()
	for _, match := range regexp.MustCompile(`(?m)^\s+(?:-\w, )?--([a-z0-9-]+)`).FindAllSubmatch(help, -1) {
		flags.Insert(string(match[1]))
	}
	return flags.Has, nil
}

// Load reads the settings from a booted server, and fails where a real kubelet would not start.
func Load(system *guest.System, known FlagSet) (*Settings, error) {
	s := &Settings{Flags: map[string]string{}, Labels: map[string]string{}}
	for _, arg := range system.KubeletArgs {
		name, value, _ := strings.Cut(arg, "=")
		if name, isFlag := strings.CutPrefix(name, "--"); isFlag && known(name) {
			if name == "node-labels" {
				value = s.Flags[name] + "," + value // This flag can be repeated.
			}
			s.Flags[name] = value
			continue
		}
		return nil, fmt.Errorf("unknown flag or command: %q", name)
	}
	return s, errors.Join(s.loadConfig(system), s.loadLabels(), s.loadBootstrap(system))
}

func (s *Settings) loadConfig(system *guest.System) error {
	text, err := system.ReadFile(guest.KubeletConfigPath)
	if err == nil {
		err = yaml.UnmarshalStrict([]byte(text), &s.Config)
	}
	switch {
	case err != nil:
		return fmt.Errorf("loading %s: %w", guest.KubeletConfigPath, err)
	case s.Config.Kind != "KubeletConfiguration" || s.Config.APIVersion != "kubelet.config.k8s.io/v1beta1":
		return errors.New("the configuration has the wrong kind or apiVersion")
	case s.Config.CgroupDriver != "systemd":
		return errors.New("the cgroup driver differs from containerd's, which is systemd")
	}
	_, err = system.ReadFile(s.Config.Authentication.X509.ClientCAFile)
	return err
}

var reservedLabel = regexp.MustCompile(`^([^/]+\.)?(kubernetes|k8s)\.io/`)

func (s *Settings) loadLabels() error {
	for pair := range strings.SplitSeq(s.Flags["node-labels"], ",") {
		key, value, _ := strings.Cut(pair, "=")
		if reservedLabel.MatchString(key) && !kubeletapis.IsKubeletLabel(key) {
			return fmt.Errorf("--node-labels may not contain %s", key)
		} else if key != "" {
			s.Labels[key] = value
		}
	}
	return nil
}

func (s *Settings) loadBootstrap(system *guest.System) error {
	text, err := system.ReadFile(guest.BootstrapKubeconfigPath)
	if err != nil {
		return err
	}
	config, err := clientcmd.Load([]byte(text))
	if err != nil {
		return fmt.Errorf("loading %s: %w", guest.BootstrapKubeconfigPath, err)
	}
	current := cmp.Or(config.Contexts[config.CurrentContext], &clientcmdapi.Context{})
	cluster := config.Clusters[current.Cluster]
	user := config.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil {
		return errors.New("the bootstrap kubeconfig names no cluster or no user")
	}
	if !loopbackEndpoint.MatchString(cluster.Server) {
		return fmt.Errorf("the sandbox's nodes can connect only to loopback, not to %s", cluster.Server)
	}
	ca, err := system.ReadFile(cluster.CertificateAuthority)
	s.bootstrap = &rest.Config{Host: cluster.Server, BearerToken: user.Token, TLSClientConfig: rest.TLSClientConfig{
		CAData: []byte(ca), CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
	}}
	return err
}

var loopbackEndpoint = regexp.MustCompile(`^https://(127\.0\.0\.1|localhost):[0-9]+/?$`)

// Bootstrap returns the credential in the user data, which any pod on the node could read.
func (s *Settings) Bootstrap() *rest.Config { return rest.CopyConfig(s.bootstrap) }

// UseNetworkOf makes the kubelet reach the API server in the way that config does, which may be without a socket.
func (s *Settings) UseNetworkOf(config *rest.Config) {
	s.bootstrap.WrapTransport = config.WrapTransport
}

// SettingsOf returns default settings with these flags, for a node that runs no user data.
func SettingsOf(bootstrap *rest.Config, flags map[string]string) *Settings {
	return &Settings{bootstrap: bootstrap, Flags: flags}
}

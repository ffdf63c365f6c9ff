package kube

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ClusterDNS implements ports.ClusterDNS.
type ClusterDNS struct{ reader client.Reader }

// NewClusterDNS takes an uncached reader, because the cache would watch every Service.
func NewClusterDNS(reader LiveReader) ClusterDNS { return ClusterDNS{reader} }

// Address implements ports.ClusterDNS. kubeadm calls the Service kube-dns, and CoreDNS's chart calls it coredns.
func (d ClusterDNS) Address(ctx context.Context) (netip.Addr, error) {
	for _, name := range []string{"kube-dns", "coredns"} {
		var service corev1.Service
		err := d.reader.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, &service)
		if client.IgnoreNotFound(err) != nil {
			return netip.Addr{}, fmt.Errorf("reading Service %s: %w", name, err)
		}
		if address, err := netip.ParseAddr(service.Spec.ClusterIP); err == nil {
			return address, nil
		}
	}
	return netip.Addr{}, nil
}

package repair

// Progress is how far a server got towards being a node.
type Progress string

// The steps of a start, in order.
const (
	Created              Progress = "created"
	Started              Progress = "started"
	CertificateRequested Progress = "asked for a certificate"
	Registered           Progress = "registered"
)

// Advice says where to look when a server got no further.
func (p Progress) Advice() string {
	switch p {
	case Created:
		return "UpCloud did not start it; a private template can be slow to clone"
	case Started:
		return "check that the template is a UKS one, that the userData script finishes, that kubeletArgs are valid, and that the server can reach the control plane"
	case CertificateRequested:
		return "check `kubectl get csr` for a request that was denied or never signed, and that the template's container runtime works"
	default:
		return "check the network plugin, the cloud controller and any start-up taint"
	}
}

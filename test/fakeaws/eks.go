package fakeaws

import "net/http"

// Nodegroup is an EKS managed node group. Its Auto Scaling group points to it
// with the tags eks:cluster-name and eks:nodegroup-name.
type Nodegroup struct {
	Cluster       string            `json:"clusterName"`
	Name          string            `json:"nodegroupName"`
	Status        string            `json:"status"` // default ACTIVE; UPDATING during a managed update
	Version       string            `json:"version,omitempty"`
	CapacityType  string            `json:"capacityType,omitempty"` // ON_DEMAND or SPOT
	AMIType       string            `json:"amiType,omitempty"`
	DiskGiB       int               `json:"diskSize,omitempty"`
	InstanceTypes []string          `json:"instanceTypes,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Taints        []Taint           `json:"taints,omitempty"`
	Tags          map[string]string `json:"tags,omitempty"`
}

// Taint is a taint as EKS spells it.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"` // NO_SCHEDULE, NO_EXECUTE or PREFER_NO_SCHEDULE
}

// SetNodegroup creates or replaces a managed node group.
func (c *Cloud) SetNodegroup(n Nodegroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n.Status == "" {
		n.Status = "ACTIVE"
	}
	c.nodegroups[[2]string{n.Cluster, n.Name}] = n
}

func (c *Cloud) describeNodegroup(r *request) (any, error) {
	n, ok := c.nodegroups[[2]string{r.params["clusterName"], r.params["nodegroupName"]}]
	if !ok {
		return nil, Refusal{http.StatusNotFound, "ResourceNotFoundException", "No node group found for name: " + r.params["nodegroupName"] + "."}
	}
	return map[string]Nodegroup{"nodegroup": n}, nil
}

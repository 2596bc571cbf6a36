//nolint:unused // These satisfy the Record constraint, through which the linter does not see.
package model

// Each type of record names its table.

func (*Pod) table(c *Cluster) *table[*Pod]                 { return &c.pods }
func (*Node) table(c *Cluster) *table[*Node]               { return &c.nodes }
func (*Namespace) table(c *Cluster) *table[*Namespace]     { return &c.namespaces }
func (*Budget) table(c *Cluster) *table[*Budget]           { return &c.budgets }
func (*DaemonSet) table(c *Cluster) *table[*DaemonSet]     { return &c.daemonSets }
func (*ReplicaSet) table(c *Cluster) *table[*ReplicaSet]   { return &c.replicaSets }
func (*StatefulSet) table(c *Cluster) *table[*StatefulSet] { return &c.statefulSets }
func (*Job) table(c *Cluster) *table[*Job]                 { return &c.jobs }
func (*ReplicationController) table(c *Cluster) *table[*ReplicationController] {
	return &c.replicationControllers
}
func (*Claim) table(c *Cluster) *table[*Claim]                       { return &c.claims }
func (*Volume) table(c *Cluster) *table[*Volume]                     { return &c.volumes }
func (*StorageClass) table(c *Cluster) *table[*StorageClass]         { return &c.classes }
func (*Driver) table(c *Cluster) *table[*Driver]                     { return &c.drivers }
func (*NodeDrivers) table(c *Cluster) *table[*NodeDrivers]           { return &c.nodeDrivers }
func (*StorageCapacity) table(c *Cluster) *table[*StorageCapacity]   { return &c.capacities }
func (*VolumeAttachment) table(c *Cluster) *table[*VolumeAttachment] { return &c.attachments }
func (*DeviceClaim) table(c *Cluster) *table[*DeviceClaim]           { return &c.deviceClaims }
func (*DeviceSlice) table(c *Cluster) *table[*DeviceSlice]           { return &c.deviceSlices }
func (*DeviceClass) table(c *Cluster) *table[*DeviceClass]           { return &c.deviceClasses }
func (*DeviceTaintRule) table(c *Cluster) *table[*DeviceTaintRule]   { return &c.taintRules }

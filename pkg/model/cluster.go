package model

// Cluster is the records of one cluster, with their indexes.
type Cluster struct{}

// Change is one difference that a watch saw.
type Change interface{ apply(c *Cluster) }

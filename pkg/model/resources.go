package model

// Resources is an amount of each resource: millicores, bytes and whole units.
type Resources struct {
	MilliCPU, Memory, Storage, Pods int64
	// Extended is sorted by name and never changed in place.
	Extended []Amount
}

// Amount is a quantity of an extended resource.
type Amount struct {
	Name  string
	Value int64
}

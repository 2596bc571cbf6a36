package model

import (
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// The names of the resources that have fields of their own.
const (
	CPU     = "cpu"
	Memory  = "memory"
	Storage = "ephemeral-storage"
	Pods    = "pods"
)

// Resources is an amount of each resource: millicores, bytes and whole units.
type Resources struct {
	MilliCPU, Memory, Storage, Pods int64
	// Extended is sorted by name, holds no zero and is never changed in place.
	Extended []Amount
}

// Amount is a quantity of an extended resource.
type Amount struct {
	Name  string
	Value int64
}

// Add returns the sum.
func (r Resources) Add(o Resources) Resources {
	r.MilliCPU, r.Memory, r.Storage, r.Pods = r.MilliCPU+o.MilliCPU, r.Memory+o.Memory, r.Storage+o.Storage, r.Pods+o.Pods
	for _, a := range o.Extended {
		r = r.With(a.Name, r.Get(a.Name)+a.Value)
	}
	return r
}

// Sub returns the difference, which may be negative.
func (r Resources) Sub(o Resources) Resources {
	r.MilliCPU, r.Memory, r.Storage, r.Pods = r.MilliCPU-o.MilliCPU, r.Memory-o.Memory, r.Storage-o.Storage, r.Pods-o.Pods
	for _, a := range o.Extended {
		r = r.With(a.Name, r.Get(a.Name)-a.Value)
	}
	return r
}

// Max returns the larger amount of each resource.
func (r Resources) Max(o Resources) Resources {
	for name, value := range o.All() {
		if value > r.Get(name) {
			r = r.With(name, value)
		}
	}
	return r
}

// Equal reports whether every amount is the same.
func (r Resources) Equal(o Resources) bool {
	return r.MilliCPU == o.MilliCPU && r.Memory == o.Memory && r.Storage == o.Storage && r.Pods == o.Pods &&
		slices.Equal(r.Extended, o.Extended)
}

// Get returns the amount of a resource, by its Kubernetes name.
func (r Resources) Get(name string) int64 {
	if field := r.field(name); field != nil {
		return *field
	}
	if i, ok := r.find(name); ok {
		return r.Extended[i].Value
	}
	return 0
}

// With returns a copy in which one resource has the given amount.
func (r Resources) With(name string, value int64) Resources {
	if field := r.field(name); field != nil {
		*field = value
		return r
	}
	i, found := r.find(name)
	before, after := r.Extended[:i], r.Extended[i:]
	if found {
		after = after[1:]
	}
	if value == 0 {
		r.Extended = slices.Concat(before, after)
	} else {
		r.Extended = slices.Concat(before, []Amount{{name, value}}, after)
	}
	return r
}

// All yields each amount that is not zero.
func (r Resources) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		basic := [...]Amount{{CPU, r.MilliCPU}, {Memory, r.Memory}, {Storage, r.Storage}, {Pods, r.Pods}}
		for _, amounts := range [...][]Amount{basic[:], r.Extended} {
			for _, a := range amounts {
				if a.Value != 0 && !yield(a.Name, a.Value) {
					return
				}
			}
		}
	}
}

func (r *Resources) field(name string) *int64 {
	switch name {
	case CPU:
		return &r.MilliCPU
	case Memory:
		return &r.Memory
	case Storage:
		return &r.Storage
	case Pods:
		return &r.Pods
	}
	return nil
}

func (r *Resources) find(name string) (int, bool) {
	return slices.BinarySearchFunc(r.Extended, name, func(a Amount, name string) int { return strings.Compare(a.Name, name) })
}

// FormatAmount writes an amount of a resource as a manifest would. Bytes are cut to whole MiB from 10 MiB up.
func FormatAmount(name string, value int64) string {
	switch {
	case name == CPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI).String()
	case name == Memory || name == Storage || strings.HasPrefix(name, "hugepages-"):
		if value >= 10<<20 {
			value &^= 1<<20 - 1
		}
		return resource.NewQuantity(value, resource.BinarySI).String()
	}
	return resource.NewQuantity(value, resource.DecimalSI).String()
}

package model

import (
	"encoding/json"
	"hash/fnv"
)

// Digest identifies plain data by its content. It is the same in every process, so it may be stored.
func Digest(parts ...any) uint64 {
	h := fnv.New64a()
	_ = json.NewEncoder(h).Encode(parts) // plain data always encodes, maps in key order
	return h.Sum64()
}

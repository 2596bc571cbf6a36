package ingest

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// digest gathers content to be hashed. Every item carries its length, so that different content never
// reads alike. The hash stands for the content everywhere, so it is one that a tenant cannot aim at
// another's pods.
type digest []byte

func newDigest() digest { return make(digest, 0, 512) }

func (d digest) sum() uint64 {
	sum := sha256.Sum256(d)
	return binary.LittleEndian.Uint64(sum[:])
}

func (d digest) numbers(ns ...int64) digest {
	for _, n := range ns {
		d = binary.AppendVarint(d, n)
	}
	return d
}

func (d digest) hash(h uint64) digest { return binary.LittleEndian.AppendUint64(d, h) }

func (d digest) flags(bs ...bool) digest {
	for _, b := range bs {
		if d = append(d, 0); b {
			d[len(d)-1] = 1
		}
	}
	return d
}

func (d digest) count(n int) digest { return d.numbers(int64(n)) }

func (d digest) strings(ss ...string) digest {
	d = d.count(len(ss))
	for _, s := range ss {
		d = append(d.count(len(s)), s...)
	}
	return d
}

func (d digest) labels(ls model.Labels) digest {
	d = d.count(len(ls))
	for _, l := range ls {
		d = d.strings(l.Key, l.Value)
	}
	return d
}

func (d digest) requirements(rs []model.Requirement) digest {
	d = d.count(len(rs))
	for _, r := range rs {
		d = d.strings(r.Key, string(r.Operator)).strings(r.Values...)
	}
	return d
}

// message adds an API value in its protobuf form, which is canonical and cannot fail to encode.
func (d digest) message(m interface{ Marshal() ([]byte, error) }) digest {
	encoded, _ := m.Marshal()
	return append(d.count(len(encoded)), encoded...)
}

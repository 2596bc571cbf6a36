package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Most of an object is of no use here: managed fields, environments, probes, images. Passing over those
// bytes costs almost nothing, while decoding them would be most of the start-up time and garbage.

// omissions is the fields of a protobuf message to pass over, by number. An entry is nil for a field
// that is kept whole, empty for one that is left out, and otherwise says what to leave out within it.
type omissions []omissions

// omit finds fields by their names in the API, given as paths such as "spec.containers.env". It panics
// on a path that the type does not have.
func omit[T any](paths ...string) (o omissions) {
	for _, path := range paths {
		o.add(reflect.TypeFor[T](), path)
	}
	return o
}

func (o *omissions) add(t reflect.Type, path string) {
	for t.Kind() != reflect.Struct {
		t = t.Elem()
	}
	name, rest, nested := strings.Cut(path, ".")
	for i := range t.NumField() {
		tag := strings.Split(t.Field(i).Tag.Get("protobuf"), ",") // such as bytes,2,opt,name=spec
		if len(tag) < 4 || tag[3] != "name="+name {
			continue
		}
		number, _ := strconv.Atoi(tag[1])
		for len(*o) <= number {
			*o = append(*o, nil)
		}
		if nested {
			(*o)[number].add(t.Field(i).Type, rest)
		} else {
			(*o)[number] = omissions{}
		}
		return
	}
	panic(fmt.Sprintf("%v has no field %s", t, name))
}

// trim appends a message to out, less the omitted fields.
func (o omissions) trim(out, message []byte) ([]byte, error) {
	for len(message) > 0 {
		number, value, size := nextField(message)
		switch {
		case size < 0:
			return nil, protowire.ParseError(size)
		case int(number) >= len(o) || o[number] == nil:
			out = append(out, message[:size]...)
		case len(o[number]) > 0:
			// The length comes first but is known last, so it is written at a fixed width.
			out = append(protowire.AppendTag(out, number, protowire.BytesType), 0, 0, 0, 0)
			start := len(out)
			var err error
			if out, err = o[number].trim(out, value); err != nil {
				return nil, err
			}
			n := uint32(len(out) - start)
			binary.LittleEndian.PutUint32(out[start-4:], 0x808080|n&0x7f|n<<1&0x7f00|n<<2&0x7f0000|n<<3&0x7f000000)
		}
		message = message[size:]
	}
	return out, nil
}

// nextField returns the first field of a message, with its content if it has a length. A negative size is an error code.
func nextField(message []byte) (number protowire.Number, value []byte, size int) {
	number, kind, head := protowire.ConsumeTag(message)
	if head < 0 {
		return 0, nil, head
	}
	if kind == protowire.BytesType {
		value, size = protowire.ConsumeBytes(message[head:])
	} else {
		size = protowire.ConsumeFieldValue(number, kind, message[head:])
	}
	if size < 0 {
		return 0, nil, size
	}
	return number, value, head + size
}

// eachField calls visit with the content of each field that has the number.
func eachField(message []byte, want protowire.Number, visit func([]byte) error) error {
	for len(message) > 0 {
		number, value, size := nextField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == want {
			if err := visit(value); err != nil {
				return err
			}
		}
		message = message[size:]
	}
	return nil
}

// field returns the content of the field at a path of numbers, which is nil if it is absent.
func field(message []byte, path ...protowire.Number) (value []byte, err error) {
	for _, number := range path {
		value = nil
		if err := eachField(message, number, func(v []byte) error { value = v; return nil }); err != nil {
			return nil, err
		}
		message = value
	}
	return value, nil
}

// The field numbers that all API types share.
const (
	metadataField    = 1 // of an object or a list
	itemsField       = 2 // of a list
	eventTypeField   = 1
	eventObjectField = 2
	extensionField   = 1 // the bytes of an event's object
	contentField     = 2 // of an envelope
)

// magic starts Kubernetes' envelope.
const magic = "k8s\x00"

var errNotProtobuf = errors.New("the answer is not in Kubernetes' protobuf format")

// unwrap returns the message within an envelope, without copying it.
func unwrap(envelope []byte) ([]byte, error) {
	envelope, ok := bytes.CutPrefix(envelope, []byte(magic))
	if !ok {
		return nil, errNotProtobuf
	}
	return field(envelope, contentField)
}

// largestObject is ten times what etcd stores by default.
const largestObject = 16 << 20

// readObject reads so many bytes, into the buffer if they fit.
func readObject(in io.Reader, size uint64, buffer []byte) ([]byte, error) {
	if size > largestObject {
		return nil, fmt.Errorf("an object of %d bytes is over the limit of %d, or not in protobuf format", size, largestObject)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(in, buffer)
	return buffer, err
}

// readList reads a list in its envelope, and holds one item at a time. The envelope states the list's
// length, so an answer that is cut short never passes for a shorter list.
func readList(in *bufio.Reader, visit func(item []byte) error) (meta metav1.ListMeta, err error) {
	left, err := openEnvelope(in)
	var value []byte
	for err == nil && left > 0 {
		number, size, failure := readHead(in)
		if failure != nil {
			return meta, failure
		}
		left -= int64(protowire.SizeTag(number)+protowire.SizeVarint(size)) + int64(size)
		switch value, err = readObject(in, size, value); {
		case err == nil && number == metadataField:
			err = meta.Unmarshal(value)
		case err == nil && number == itemsField:
			err = visit(value)
		}
	}
	if err == nil && (left < 0 || meta.ResourceVersion == "") {
		err = errNotProtobuf
	}
	return meta, err
}

// openEnvelope reads up to the envelope's content, and returns the length of that.
func openEnvelope(in *bufio.Reader) (int64, error) {
	if start, err := readObject(in, uint64(len(magic)), nil); err != nil || string(start) != magic {
		return 0, cmp.Or(err, errNotProtobuf)
	}
	for {
		number, size, err := readHead(in)
		if err == nil && number != contentField {
			_, err = readObject(in, size, nil)
		}
		if err != nil || number == contentField {
			return int64(size), err
		}
	}
}

// readHead reads the number and length of a field. Envelopes and lists have no fields without a length.
func readHead(in io.ByteReader) (protowire.Number, uint64, error) {
	tag, err := binary.ReadUvarint(in)
	if err != nil {
		return 0, 0, err
	}
	number, kind := protowire.DecodeTag(tag)
	if kind != protowire.BytesType {
		return 0, 0, errNotProtobuf
	}
	size, err := binary.ReadUvarint(in)
	return number, size, err
}

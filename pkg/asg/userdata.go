package asg

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
)

// maxUserData bounds what compressed user data may unpack to. EC2 takes 16 KiB.
const maxUserData = 1 << 20

// readUserData returns the kubelet's settings. The text itself may hold secrets, and is not kept.
func readUserData(encoded string) model.Boot {
	text, _ := base64.StdEncoding.DecodeString(encoded) // whatever is unreadable states nothing
	if packed, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
		text, _ = io.ReadAll(io.LimitReader(packed, maxUserData))
	}
	return nodetemplate.ParseUserData(string(text))
}

//go:build e2e && !linux

package e2e

import (
	"context"
	"errors"
)

func startLocal(context.Context, bool) (setup, error) {
	return setup{}, errors.New("this set-up needs Linux namespaces: use make e2e-kind")
}

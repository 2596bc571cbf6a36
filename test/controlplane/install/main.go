// Command install fetches or builds the control plane's programs, and prints their folder.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane"
)

func main() {
	dir, err := controlplane.Install(context.Background(), os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}

// Command release turns built binaries into what users install: container
// images, archives, a bill of materials and checksums. It needs no Docker
// daemon, and the same binaries always give the same bytes. release.mk runs it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const usage = "usage: release push|save|bundle [flags]"

var programs = []string{"autoscaler", "awsproxy"}

// A build is a set of compiled programs, with the names to ship them under.
type build struct {
	source    string   // the checkout, for its licence files
	binaries  string   // holds <os>_<arch>/<program>
	platforms []string // as <os>_<arch>
	version   string
	registry  string // image names are <registry>/<program>:<tag>
	tag       string
}

func (b build) binary(platform, program string) string {
	return filepath.Join(b.binaries, platform, program)
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	var b build
	flags := flag.NewFlagSet("release "+args[0], flag.ExitOnError)
	flags.StringVar(&b.source, "source", ".", "the checkout")
	flags.StringVar(&b.binaries, "binaries", "dist/bin", "directory that holds <os>_<arch>/<program>")
	flags.StringVar(&b.version, "version", "", "version of the programs")
	flags.StringVar(&b.registry, "registry", "", "prefix of the image names")
	flags.StringVar(&b.tag, "tag", "", "image tag")
	platforms := flags.String("platforms", "", "space-separated <os>_<arch>")
	out := flags.String("out", "dist", "directory to write to")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	b.registry = strings.TrimSuffix(b.registry, "/")
	if b.platforms = strings.Fields(*platforms); len(b.platforms) == 0 {
		return errors.New("no platform given: name at least one, such as linux_amd64")
	}
	write, known := map[string]func(out string) error{"push": b.push, "save": b.save, "bundle": b.bundle}[args[0]]
	if !known {
		return errors.New(usage)
	}
	if err := os.MkdirAll(*out, 0o755); err != nil {
		return err
	}
	return write(*out)
}

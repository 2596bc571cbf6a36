// Package version names the build of both programs.
package version

import "runtime/debug"

// release is set by the linker:
//
//	-ldflags "-X github.com/outrigger-autoscaler/outrigger/pkg/version.release=v1.2.3"
var release string

// String returns the release, or else the module version that the Go tool
// recorded, which for a checkout holds the commit.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// SourceVariable names the setting that chooses the programs: "source" builds
// them even when micromamba is present, and any other value is a folder that has them.
const SourceVariable = "OUTRIGGER_CONTROL_PLANE"

const condaVersion = "1.34"

// Install returns a folder with etcd, kube-apiserver, kube-scheduler,
// kube-controller-manager and kubectl. With micromamba they come from
// conda-forge, and helm with them; without, they are built from the tools
// module. Either is done once, into the user's cache folder.
func Install(ctx context.Context, progress io.Writer) (string, error) {
	choice := os.Getenv(SourceVariable)
	if choice != "" && choice != "source" {
		return choice, nil
	}
	if _, err := exec.LookPath("micromamba"); err == nil && choice == "" {
		dir, err := once("conda-forge-"+condaVersion, func(prefix string) error { return fetch(ctx, prefix, progress) })
		if err != nil {
			return "", fmt.Errorf("installing from conda-forge (%s=source builds the programs instead): %w", SourceVariable, err)
		}
		return dir, nil
	}
	root, err := Checkout(ctx)
	if err != nil {
		return "", err
	}
	tools := filepath.Join(root, "tools")
	version, err := goOutput(ctx, "-C", tools, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return "", err
	}
	return once("source-"+version, func(prefix string) error { return build(ctx, tools, version, prefix, progress) })
}

// once fills a folder of the cache unless that is done, and returns its bin
// folder. Concurrent callers wait for one another, and an interrupted attempt is redone.
func once(name string, fill func(prefix string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "outrigger", name)
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(prefix + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	bin, done := filepath.Join(prefix, "bin"), filepath.Join(prefix, "complete")
	if _, err := os.Stat(done); err == nil {
		return bin, nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	if err := fill(prefix); err != nil {
		return "", err
	}
	return bin, os.WriteFile(done, nil, 0o644)
}

func fetch(ctx context.Context, prefix string, progress io.Writer) error {
	fmt.Fprintf(progress, "Installing Kubernetes %s and etcd from conda-forge into %s\n", condaVersion, prefix)
	cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+condaVersion, "kubernetes-client="+condaVersion, "kubernetes-helm", "etcd")
	cmd.Stdout, cmd.Stderr = progress, progress
	return cmd.Run()
}

func build(ctx context.Context, tools, version, prefix string, progress io.Writer) error {
	fmt.Fprintf(progress, "Building Kubernetes %s and etcd from source into %s\n"+
		"This first time is slow: expect many minutes. With micromamba installed it takes seconds.\n", version, prefix)
	// Kubernetes learns its own version only from the linker.
	parts, flags := strings.Split(strings.TrimPrefix(version, "v"), "."), "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s", pkg, version, parts[0], parts[1])
	}
	bin := filepath.Join(prefix, "bin")
	cmd := exec.CommandContext(ctx, "go", "-C", tools, "build", "-trimpath", "-ldflags", flags, "-o", bin+"/", "tool")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), progress, progress
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building the control plane: %w", err)
	}
	return os.Rename(filepath.Join(bin, "server"), filepath.Join(bin, "etcd")) // go.etcd.io/etcd/server/v3
}

// Checkout returns the root of the source tree that holds the working directory.
func Checkout(ctx context.Context) (string, error) {
	return goOutput(ctx, "list", "-m", "-f", "{{.Dir}}", "github.com/outrigger-autoscaler/outrigger")
}

func goOutput(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, "go", args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("go %s: %s", strings.Join(args, " "), failure.Stderr)
	}
	return strings.TrimSpace(string(output)), err
}

//go:build e2e && linux

package procnode

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

type container struct {
	pod     *pod
	spec    corev1.Container
	sidecar bool

	// Set by prepare, before the first start.
	image image
	env   []string
	user  *syscall.Credential

	// Owned by the pod's goroutine.
	status              corev1.ContainerStatus
	process             *exec.Cmd
	exited              chan struct{} // closed once process has been reaped
	liveness, readiness prober
}

func (c *container) root() string    { return filepath.Join(c.pod.dir, "roots", c.spec.Name) }
func (c *container) logFile() string { return filepath.Join(c.pod.dir, c.spec.Name+".log") }

func (c *container) prepare(apiServer string) (err error) {
	if len(c.spec.EnvFrom) > 0 || c.spec.StartupProbe != nil || c.sidecar && c.spec.RestartPolicy == nil {
		return fmt.Errorf("container %s: envFrom, start-up probes and plain init containers are unsupported", c.spec.Name)
	}
	if c.image, err = c.pod.node.image(c.spec.Image); err != nil {
		return err
	}
	c.env = slices.Concat(c.image.Config.Env, []string{"HOSTNAME=" + c.pod.spec.Name, "KUBERNETES_SERVICE_HOST=" + apiServer, "KUBERNETES_SERVICE_PORT=443"})
	for _, variable := range c.spec.Env {
		if variable.ValueFrom != nil {
			if variable.Value, err = c.pod.field(variable.ValueFrom.FieldRef); err != nil {
				return err
			}
		}
		c.env = append(c.env, variable.Name+"="+variable.Value)
	}
	if err := c.chooseUser(); err != nil {
		return err
	}
	return c.makeRoot()
}

func (c *container) chooseUser() error {
	if c.pod.node.KeepUser {
		return nil
	}
	var uid, gid int64
	if _, err := fmt.Sscanf(c.image.Config.User, "%d:%d", &uid, &gid); err != nil {
		return fmt.Errorf("the image's user %q: %w", c.image.Config.User, err)
	}
	security := ptr.Deref(c.pod.spec.Spec.SecurityContext, corev1.PodSecurityContext{})
	c.user = &syscall.Credential{Uid: uint32(ptr.Deref(security.RunAsUser, uid)), Gid: uint32(ptr.Deref(security.RunAsGroup, gid))}
	return nil
}

func (c *container) makeRoot() error {
	if err := os.MkdirAll(filepath.Dir(c.root()), 0o755); err != nil {
		return err
	}
	if err := shell("cp", "--archive", "--link", c.image.root, c.root()); err != nil {
		return err
	}
	resolver := fmt.Sprintf("nameserver %s\nsearch cluster.local\noptions ndots:5\n", c.pod.node.Address.Addr())
	if err := writeFiles(c.root(), map[string]string{"etc/resolv.conf": resolver}); err != nil {
		return err
	}
	for _, system := range []string{"/proc", "/dev"} {
		if err := bind(system, c.root()+system, false); err != nil {
			return err
		}
	}
	for _, mount := range c.spec.VolumeMounts {
		if err := bind(c.pod.volumeDir(mount.Name), filepath.Join(c.root(), mount.MountPath), mount.ReadOnly); err != nil {
			return err
		}
	}
	return bind(c.root(), c.root(), c.spec.SecurityContext != nil && ptr.Deref(c.spec.SecurityContext.ReadOnlyRootFilesystem, false))
}

// command is argv as a process of this container; start it with pod.inside.
func (c *container) command(ctx context.Context, argv []string) *exec.Cmd {
	command := exec.CommandContext(ctx, c.lookPath(argv[0]), argv[1:]...)
	command.Args[0], command.Env, command.Dir = argv[0], c.env, c.image.Config.WorkingDir
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: c.root(), Credential: c.user}
	return command
}

// lookPath searches the image's PATH, and never the host's.
func (c *container) lookPath(program string) string {
	if strings.Contains(program, "/") {
		return program
	}
	for _, variable := range c.image.Config.Env {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			for _, dir := range filepath.SplitList(dirs) {
				if _, err := os.Stat(filepath.Join(c.root(), dir, program)); err == nil {
					return filepath.Join(dir, program)
				}
			}
		}
	}
	return "/not-on-path/" + program
}

func (c *container) start(ctx context.Context, imageName string) error {
	log, err := os.OpenFile(c.logFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	argv := c.spec.Command
	if len(argv) == 0 {
		argv = c.image.Config.Entrypoint
	}
	process := c.command(ctx, slices.Concat(argv, c.spec.Args))
	process.Stdout, process.Stderr = log, log
	if err := c.pod.inside(process.Start); err != nil {
		return fmt.Errorf("starting %s: %w", c.spec.Name, err)
	}
	if c.process != nil {
		c.status.RestartCount++
	}
	exited := make(chan struct{})
	go func() {
		_ = process.Wait() // The exit status is read from ProcessState.
		close(exited)
	}()
	c.process, c.exited = process, exited
	c.liveness, c.readiness = prober{}, prober{}
	c.status.Image, c.status.Started, c.status.Ready = imageName, new(true), c.spec.ReadinessProbe == nil
	c.status.LastTerminationState = corev1.ContainerState{Terminated: c.status.State.Terminated}
	c.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now().Rfc3339Copy()}}
	return nil
}

// running also records an exit in the status.
func (c *container) running() bool {
	if c.process == nil {
		return false
	}
	select {
	case <-c.exited:
		c.status.Ready, c.status.Started = false, new(false)
		c.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(c.process.ProcessState.ExitCode())}}
		return false
	default:
		return true
	}
}

func (c *container) stop() {
	if !c.running() {
		return
	}
	grace := time.Duration(*c.pod.spec.Spec.TerminationGracePeriodSeconds) * time.Second
	// Either signal fails only if the process has already ended.
	kill := time.AfterFunc(grace, func() { _ = c.process.Process.Kill() })
	defer kill.Stop()
	_ = c.process.Process.Signal(syscall.SIGTERM)
	<-c.exited
}

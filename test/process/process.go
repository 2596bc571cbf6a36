// Package process runs the servers of a test or the demo as child processes
// that cannot outlive it.
package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Process is a program that can be started, stopped and started again. Its
// methods are for one goroutine at a time.
type Process struct {
	Path string
	Args []string
	Env  []string // the whole environment: nothing is inherited
	Log  string   // the file that every run's output is appended to

	run *run // the latest
}

type run struct {
	cmd   *exec.Cmd
	ended chan struct{}
	err   error // set before ended is closed
}

// Start runs the program, in a process group of its own so that Ctrl-C reaches
// only the parent, which then stops its children in order.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, p.Env...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	release, err := guard(cmd.Process.Pid)
	if err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	r := &run{cmd: cmd, ended: make(chan struct{})}
	p.run = r
	go func() {
		r.err = cmd.Wait()
		release()
		close(r.ended)
	}()
	return nil
}

// guard has a shell kill pid if this process dies before it calls release, as
// on a panic, a test timeout or SIGKILL: the shell then reads the end of its pipe.
func guard(pid int) (release func(), err error) {
	shell := exec.Command("/bin/sh", "-c", `read -r _ || kill -9 "$0"`, strconv.Itoa(pid))
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		_, _ = fmt.Fprintln(pipe)
		_ = shell.Wait()
	}, shell.Start()
}

// Running reports whether the latest run is still going.
func (p *Process) Running() bool {
	if p.run == nil {
		return false
	}
	select {
	case <-p.run.ended:
		return false
	default:
		return true
	}
}

// Kill ends the process at once, if it runs, and waits until it is gone.
func (p *Process) Kill() {
	if p.run != nil {
		_ = p.run.cmd.Process.Kill() // fails only if it has ended
		<-p.run.ended
	}
}

// Stop sends SIGTERM. It returns nil only if the process exits with status 0
// within the grace period; after that it is killed.
func (p *Process) Stop(grace time.Duration) error {
	if err := p.run.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.run.ended:
		return p.run.err
	case <-time.After(grace):
		p.Kill()
		return fmt.Errorf("still running %s after SIGTERM", grace)
	}
}

// Output returns all that the program has printed.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.Log) // absent before the first run
	return string(output)
}

// Tail returns the last lines of the output.
func (p *Process) Tail(n int) string {
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return strings.Join(lines[max(len(lines)-n, 0):], "\n")
}

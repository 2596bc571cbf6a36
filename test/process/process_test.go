package process_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/test/process"
)

func start(t *testing.T, p *process.Process) {
	p.Log = filepath.Join(t.TempDir(), "log")
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
}

func TestStopReportsAProcessThatIgnoresSIGTERM(t *testing.T) {
	p := &process.Process{Path: "/bin/sh", Args: []string{"-c", `trap "" TERM; echo ready; exec /bin/sleep 60`}}
	start(t, p)
	for p.Output() == "" {
		time.Sleep(10 * time.Millisecond)
	}
	if err := p.Stop(50 * time.Millisecond); err == nil || p.Running() {
		t.Errorf("Stop returned %v; running: %t", err, p.Running())
	}
}

// The child holds a named pipe open, so the end of the pipe shows its death.
func TestAChildDiesWithAKilledParent(t *testing.T) {
	if pipe := os.Getenv("PARENT_OF"); pipe != "" {
		child := &process.Process{Path: "/bin/sh", Args: []string{"-c", `exec /bin/sleep 120`}, Log: pipe}
		t.Fatal(errors.Join(child.Start(), syscall.Kill(os.Getpid(), syscall.SIGKILL)))
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	start(t, &process.Process{Path: os.Args[0], Args: []string{"-test.run=^" + t.Name() + "$"}, Env: []string{"PARENT_OF=" + pipe}})
	closed := make(chan error, 1)
	go func() {
		_, err := os.ReadFile(pipe)
		closed <- err
	}()
	select {
	case err := <-closed:
		if err != nil {
			t.Fatal(err)
		}
	case <-time.After(time.Minute):
		t.Fatal("the child outlived its parent")
	}
}

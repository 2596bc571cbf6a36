package stack

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/test/process"
)

// Addresses are where a Replica listens, each a loopback host:port.
type Addresses struct {
	Metrics, Inspect       string // of the autoscaler
	Endpoint, ProxyMetrics string // of the proxy
}

// FreeAddresses returns Addresses that nothing listens on.
func FreeAddresses() Addresses {
	return Addresses{process.FreeAddress(), process.FreeAddress(), process.FreeAddress(), process.FreeAddress()}
}

// Replica is the two programs of one pod. Only the proxy has AWS settings, and
// only the core a kubeconfig.
type Replica struct {
	Addresses
	Name        string
	KeyFile     string
	Core, Proxy *process.Process
}

// NewReplica prepares a replica, whose proxy assumes Role with a web identity
// token. The flags go to the core.
func (s *Stack) NewReplica(name string, at Addresses, flags ...string) *Replica {
	r := &Replica{Addresses: at, Name: name, KeyFile: filepath.Join(s.dir, name+".key")}
	program := func(program string, env, args []string) *process.Process {
		return &process.Process{
			Path: filepath.Join(s.options.Programs, program), Env: env, Args: append(args, "--caller-key-file="+r.KeyFile),
			Log: filepath.Join(s.dir, name+"-"+program+".log"),
		}
	}
	r.Proxy = program("awsproxy",
		append(s.Cloud.Env(), "AWS_REGION="+s.Cloud.Region(), "AWS_ROLE_ARN="+s.roleARN, "AWS_WEB_IDENTITY_TOKEN_FILE="+s.tokenFile()),
		[]string{"--listen=" + at.Endpoint, "--health-listen=" + at.ProxyMetrics})
	r.Core = program("autoscaler", []string{"POD_NAME=" + name}, slices.Concat([]string{
		"--cloud-provider=aws", "--node-group-auto-discovery=asg:tag=" + discoveryTag, "--kubeconfig=" + s.kubeconfig,
		"--aws-proxy-url=http://" + at.Endpoint, "--address=" + at.Metrics, "--inspect-address=" + at.Inspect,
	}, flags))
	s.replicas = append(s.replicas, r)
	return r
}

// Replicas returns every replica that NewReplica has made.
func (s *Stack) Replicas() []*Replica { return s.replicas }

// Start runs both programs.
func (r *Replica) Start() error { return errors.Join(r.Proxy.Start(), r.Core.Start()) }

// Kill ends both programs at once.
func (r *Replica) Kill() {
	r.Core.Kill()
	r.Proxy.Kill()
}

// Package options turns Cluster Autoscaler's command line, and the few flags that Outrigger adds to it,
// into configuration. One table drives parsing, --help and docs/flags.md.
package options

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/outrigger-autoscaler/outrigger/pkg/asg"
	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/report"
)

// Options is everything that the command line says. Fields are named after their flags.
type Options struct {
	// Control lacks Self and Seed, which are not flags.
	Control   control.Config
	Discovery asg.Discovery
	Buffers   Buffers

	ProxyURL, CallerKeyFile string
	Kubeconfig, APIServer   string
	// Namespace holds the lease and the status and priority ConfigMaps.
	Namespace string
	Lease     Lease

	// InspectAddress is on loopback, or empty to serve nothing.
	Address, InspectAddress string
	WriteStatus             bool
	StatusConfigMap         string
	PerGroupMetrics         bool
	// MaxInactivity is how long the loop may go without a step, and MaxStartup how long before its first.
	MaxInactivity, MaxStartup time.Duration
	Log                       Log

	// NoEffect names the flags that were given and change nothing.
	NoEffect []string
	// Warnings is about flags that are valid but probably do not do what was meant.
	Warnings []string
}

// Buffers says which halves of CapacityBuffer support are on.
type Buffers struct {
	// Controller keeps the buffers' status up to date, and Injection keeps room for them.
	Controller, Injection bool
}

// Lease configures leader election.
type Lease struct {
	Enabled                              bool
	Name                                 string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

// Report is the part that reports need.
func (o *Options) Report() report.Config {
	return report.Config{
		Control: o.Control, Namespace: o.Namespace, StatusConfigMap: o.StatusConfigMap, WriteStatus: o.WriteStatus,
		PerGroupMetrics: o.PerGroupMetrics, MaxInactivity: o.MaxInactivity, MaxStartup: o.MaxStartup,
	}
}

// Parse reads a command line without the program's name. Parse(nil) gives the defaults. An error is one
// line that names the flag and the remedy, or pflag.ErrHelp.
func Parse(args []string) (*Options, error) {
	set := pflag.NewFlagSet("autoscaler", pflag.ContinueOnError)
	set.Usage = func() {}
	flags := Bind(set)
	if err := set.Parse(args); err != nil {
		return nil, Clarify(set, err)
	}
	if err := RefuseWords(set.Args()); err != nil {
		return nil, err
	}
	return flags.Options()
}

// Flags is the table, bound to a flag set that someone else parses.
type Flags struct {
	set   *pflag.FlagSet
	table []section
	out   Options

	// These flags reach Options only together with others.
	cloudConfig, oldLeaseName string
	graceSeconds, bulkDelete  int
}

// Bind adds every flag to set. They are hidden from pflag's usage text, since Help lists them.
func Bind(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	f.table = f.sections()
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	for _, s := range f.table {
		for _, row := range s.flags {
			row.addTo(set)
		}
	}
	return f
}

// Options checks the parsed flags against each other and returns their meaning. Call it once.
func (f *Flags) Options() (*Options, error) {
	for _, s := range f.table {
		for _, row := range s.flags {
			if !f.set.Changed(row.name) {
				continue
			}
			if s.treatment == refused && row.value.switchedOn() {
				return nil, fmt.Errorf("--%s is not supported: Outrigger has no %s; remove the flag to run without it", row.name, row.help)
			}
			if s.treatment == inert || s.treatment == builtIn && !row.value.isTrue() {
				f.out.NoEffect = append(f.out.NoEffect, "--"+row.name)
			}
		}
	}
	if err := f.conflict(); err != nil {
		return nil, err
	}
	f.combine()
	f.out.Warnings = f.doubts()
	return &f.out, nil
}

// leaseJitter is the factor by which client-go may stretch the retry period.
const leaseJitter = 1.2

func (f *Flags) conflict() error {
	lease, planning := f.out.Lease, f.out.Control.Plan
	switch {
	case len(f.out.Control.Drain.Tiers) > 0 && f.set.Changed("max-graceful-termination-sec"):
		return errors.New("--drain-priority-config and --max-graceful-termination-sec both cap the grace period; keep one")
	case len(planning.Balance.Labels) > 0 && len(planning.Balance.IgnoreLabels) > 0:
		return errors.New("--balancing-label replaces the comparison that --balancing-ignore-label adjusts; keep one")
	case lease.Enabled && lease.Duration <= lease.RenewDeadline:
		return fmt.Errorf("--leader-elect-lease-duration (%v) must be longer than --leader-elect-renew-deadline (%v)", lease.Duration, lease.RenewDeadline)
	case lease.Enabled && lease.RenewDeadline <= time.Duration(leaseJitter*float64(lease.RetryPeriod)):
		return fmt.Errorf("--leader-elect-renew-deadline (%v) must be over %v times --leader-elect-retry-period (%v)", lease.RenewDeadline, leaseJitter, lease.RetryPeriod)
	}
	for _, name := range planning.BypassedSchedulers {
		if len(planning.AllowedSchedulers) > 0 && !slices.Contains(planning.AllowedSchedulers, name) {
			return fmt.Errorf("--bypassed-scheduler-names has %q, whose pods --allowed-scheduler-names ignores; add it there", name)
		}
	}
	return nil
}

func (f *Flags) combine() {
	o := &f.out
	if len(o.Control.Drain.Tiers) == 0 {
		o.Control.Drain.Tiers = []control.DrainTier{{Priority: math.MaxInt32, Grace: time.Duration(f.graceSeconds) * time.Second}}
	}
	if o.Control.Plan.MaxNodesPerScaleUp == 0 {
		o.Control.Plan.MaxNodesPerScaleUp = math.MaxInt32
	}
	if f.oldNameRules("max-empty-bulk-delete", "max-scale-down-parallelism") {
		o.Control.MaxScaleDownParallelism = f.bulkDelete
	}
	if f.oldNameRules("lease-resource-name", "leader-elect-resource-name") {
		o.Lease.Name = f.oldLeaseName
	}
	// An idle loop sleeps for the scan interval, which must not look like being stuck.
	o.MaxInactivity = max(o.MaxInactivity, 2*o.Control.ScanInterval)
	o.MaxStartup = max(o.MaxStartup, o.MaxInactivity)
}

// oldNameRules reports whether a removed flag was given without its successor. Given both, the old one has no effect.
func (f *Flags) oldNameRules(old, successor string) bool {
	if f.set.Changed(old) && f.set.Changed(successor) {
		f.out.NoEffect = append(f.out.NoEffect, "--"+old)
		return false
	}
	return f.set.Changed(old)
}

func (f *Flags) doubts() []string {
	var doubts []string
	if f.cloudConfig != "" {
		doubts = append(doubts, fmt.Sprintf("--cloud-config has no effect on this container, which never calls AWS; "+
			"for its endpoints to apply, mount %s in the awsproxy container and pass the flag there", f.cloudConfig))
	}
	if len(f.out.Discovery.Named) == 0 && len(f.out.Discovery.Tags) == 0 {
		doubts = append(doubts, "no group is managed; pass --node-group-auto-discovery=asg:tag=KEY or --nodes=MIN:MAX:NAME")
	}
	// AWS allows angle brackets in a tag, but in practice they are an example that nobody filled in.
	if spec := f.set.Lookup("node-group-auto-discovery").Value.String(); strings.Contains(spec, "<") {
		doubts = append(doubts, fmt.Sprintf("--node-group-auto-discovery=%s seems to hold a placeholder; put the cluster's name in its place", spec))
	}
	removal := f.out.Control.Plan.Removal
	if share := max(removal.UtilizationThreshold, removal.GPUUtilizationThreshold); share > 1 {
		doubts = append(doubts, fmt.Sprintf("a scale-down utilization threshold of %v admits every node; it is a share, so half is 0.5", share))
	}
	return doubts
}

package options

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/outrigger-autoscaler/outrigger/pkg/asg"
	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// parse adds a group, so that the warning about having none stays out of the way.
func parse(t *testing.T, args ...string) *Options {
	t.Helper()
	o, err := Parse(append([]string{"--nodes=0:1:base"}, args...))
	if err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return o
}

func TestDefaults(t *testing.T) {
	const s, m = time.Second, time.Minute
	want := &Options{
		Control: control.Config{
			Plan: plan.Config{
				Balance:            plan.Balance{MemoryRatio: 0.015, AllocatableRatio: 0.05, FreeRatio: 0.05},
				Limits:             plan.Limits{Cores: plan.Range{Max: 320000}, MemoryGiB: plan.Range{Max: 6400000}},
				MaxNodesPerScaleUp: 1000, ExpendablePriorityCutoff: -10,
				Removal:          plan.RemovalOptions{UtilizationThreshold: 0.5, GPUUtilizationThreshold: 0.5, UnneededTime: 10 * m, UnreadyTime: 20 * m},
				ScaleDownUnready: true, SkipSystemPods: true, SkipLocalStorage: true, SkipCustomControllerPods: true, SystemPodTimeout: 60 * m,
				Consolidation: plan.Consolidation{MinSaving: 0.05, MaxNodes: 10},
			},
			ScanInterval: 10 * s, ScaleUpFromZero: true, MaxProvisionTime: 15 * m, MaxStartupTime: 15 * m,
			InitialBackoff: 5 * m, MaxBackoff: 30 * m, BackoffReset: 180 * m, MaxUnreadyPercent: 45, OKUnreadyCount: 3,
			ScaleDown: true, DelayPerGroup: true, DelayAfterAdd: 10 * m, DelayAfterFailure: 3 * m, MaxScaleDownParallelism: 10, MaxDrainParallelism: 1, SoftTaintBatch: 10,
			Drain: control.DrainConfig{
				Cordon: true, DelayAfterTaint: 5 * s, Tiers: []control.DrainTier{{Priority: math.MaxInt32, Grace: 600 * s}},
				MaxEvictionTime: 2 * m, EvictDaemonsOccupied: true, DeletionDelayTimeout: 2 * m,
			},
		},
		Discovery: asg.Discovery{Named: map[string]asg.Bounds{"base": {Max: 1}}},
		ProxyURL:  "http://127.0.0.1:8086", CallerKeyFile: "/var/run/outrigger/caller-key", Namespace: "kube-system",
		Lease:   Lease{Enabled: true, Name: "cluster-autoscaler", Duration: 15 * s, RenewDeadline: 10 * s, RetryPeriod: 2 * s},
		Address: ":8085", InspectAddress: "127.0.0.1:8088", WriteStatus: true, StatusConfigMap: "cluster-autoscaler-status",
		MaxInactivity: 10 * m, MaxStartup: 20 * m, Log: Log{Format: "text"},
	}
	if diff := cmp.Diff(want, parse(t)); diff != "" {
		t.Error(diff)
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	for clean, typed := range map[string][]string{
		"--scan-interval=5s":                          {"--scan_interval", "1s", "", "--scan-interval", " 5S\r\n"},
		"--v=4":                                       {"-v=4"},
		"--v=2":                                       {"-v", "2"},
		"--leader-elect=false":                        {`--leader-elect="False"`},
		"--cloud-provider=aws":                        {"--cloud-provider=AWS"},
		"--expander=priority,least-waste":             {"--expander=Priority, least-waste,"},
		"--scale-down-utilization-threshold=0.7":      {"--scale-down-utilization-threshold=70%"},
		"--max-total-unready-percentage=30":           {"--max-total-unready-percentage=30%"},
		"--nodes=1:5:a:b":                             {"--nodes=0:2:a:b", "--nodes= 1 : 5 : a:b"},
		"--node-group-auto-discovery=asg:tag=a,b=c=d": {"--node-group-auto-discovery='asg:tag= a'", "--node-group-auto-discovery=ASG:Tag=b = c=d,"},
		"--startup-taint=a,b":                         {"--ignore-taint=a=true:NoSchedule", "--startup-taint=b:NoExecute"},
		"--aws-proxy-url=http://[::1]:1":              {"--aws-proxy-url=HTTP://[::1]:1/"},
		"--consolidation-window=Fri-Mon 2:00-0:00":    {"--consolidation-window=friday, sat - sun,MON 02:00 - 24:00 UTC"},
	} {
		if diff := cmp.Diff(parse(t, clean), parse(t, typed...)); diff != "" {
			t.Errorf("%q is not %s:\n%s", typed, clean, diff)
		}
	}
}

func TestMistakesNameTheFlagAndTheRemedy(t *testing.T) {
	for args, want := range map[string]string{
		"--scale-down-uneeded-time=1m":              `unknown flag "--scale-down-uneeded-time"; did you mean --scale-down-unneeded-time?`,
		"--blocking-system-pod-disruption-timeout":  "did you mean --blocking-system-pod-distruption-timeout?",
		"--balance-similar":                         "did you mean --balance-similar-node-groups?",
		"-expander=price":                           `unknown flag "-expander"; did you mean --expander?`,
		"--zebra":                                   `unknown flag "--zebra"; --help`,
		"--expander price":                          "write --expander=price",
		"--expander":                                "--expander needs a value",
		"—expander=price":                           "two plain dashes",
		"--scale-down-enabled|false":                "after an equals sign",
		"--scale-down-enabled=no":                   `--scale-down-enabled="no": write true or false`,
		"--scan-interval=10":                        "as in 10s or 10m",
		"--scan-interval=0s":                        "longer than zero",
		"--scale-down-unneeded-time=-1m":            "write a duration",
		"--max-nodes-total=-1":                      "whole number from 0",
		"--scale-down-utilization-threshold=0,5":    "such as 0.5",
		"--scale-down-utilization-threshold=NaN":    "such as 0.5",
		"--cloud-provider=gce":                      "only aws is supported",
		"--namespace=Kube System":                   "Kubernetes name",
		"--address=8085":                            "a host and a port",
		"--nodes=5:1:a":                             "minimum 5 is above the maximum 1",
		"--nodes=1:5":                               "MIN:MAX:NAME",
		"--nodes=a:1:5":                             "whole numbers",
		"--memory-total=0:64Gi":                     "without a unit",
		"--gpu-total=0:8":                           "TYPE:MIN:MAX",
		"--node-group-auto-discovery=tag=a":         "write asg:tag=",
		"--node-group-auto-discovery=asg:tag=":      "write asg:tag=",
		"--node-group-auto-discovery=asg:tag==x":    "has no key",
		"--expander=least_waste":                    "did you mean least-waste?",
		"--expander=cheapest":                       "choose from price, priority",
		"--expander=price,price":                    "twice",
		"--expander=random,price":                   "put random last",
		"--expander=priority,grpc":                  "gRPC expander is not supported",
		"--drain-priority-config=10":                "PRIORITY:SECONDS",
		"--drain-priority-config=1:2,1:3":           "twice",
		"--consolidation-min-saving=10":             "between 0 and 1",
		"--consolidation-window=Weekdays":           "not a day",
		"--consolidation-window=22-06":              "not a time of day",
		"--inspect-address=:8088":                   "must be on loopback",
		"--inspect-address=192.0.2.1:8088":          "must be on loopback",
		"--aws-proxy-url=http://proxy.invalid:8086": "loopback URL",
		"--aws-proxy-url=http://127.0.0.1@a.test":   "loopback URL",
		"--aws-proxy-url=127.0.0.1:8086":            "loopback URL",
		"--leader-elect-lease-duration=10s":         "must be longer than --leader-elect-renew-deadline",
		"--leader-elect-retry-period=9s":            "1.2 times",

		"--drain-priority-config=0:1|--max-graceful-termination-sec=600": "keep one",
		"--balancing-label=a|--balancing-ignore-label=b":                 "keep one",
		"--bypassed-scheduler-names=a|--allowed-scheduler-names=b":       "add it there",
	} {
		_, err := Parse(strings.Split(args, "|"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with %q", args, err, want)
		}
	}
}

func TestDoubtfulFlagsWarn(t *testing.T) {
	for args, want := range map[string]string{
		"--v=1": "no group is managed",
		"--nodes=0:1:a|--cloud-config=/etc/aws.ini":            "mount /etc/aws.ini in the awsproxy container",
		"--nodes=0:1:a|--scale-down-utilization-threshold=50":  "half is 0.5",
		"--node-group-auto-discovery=asg:tag=k/<YOUR CLUSTER>": "placeholder",
	} {
		o, err := Parse(strings.Split(args, "|"))
		if err != nil || len(o.Warnings) != 1 || !strings.Contains(o.Warnings[0], want) {
			t.Errorf("%s: got %+v, %v", args, o, err)
		}
	}
}

func TestNewNamesBeatOldOnes(t *testing.T) {
	o := parse(t, "--max-scale-down-parallelism=3", "--max-empty-bulk-delete=7", "--leader-elect-resource-name=new", "--lease-resource-name=old")
	if o.Control.MaxScaleDownParallelism != 3 || o.Lease.Name != "new" || !slices.Equal(o.NoEffect, []string{"--max-empty-bulk-delete", "--lease-resource-name"}) {
		t.Errorf("got %+v", o)
	}
}

func TestHelpIsNotAMistake(t *testing.T) {
	if _, err := Parse([]string{"--help"}); !errors.Is(err, pflag.ErrHelp) {
		t.Errorf("got %v", err)
	}
}

func TestLogHoldsTheClientsLinesAndOneAboutInertFlags(t *testing.T) {
	for verbosity, want := range map[string][]string{"4": {"plain"}, "5": {"plain", "detail", "detail"}} {
		var out bytes.Buffer
		parse(t, "--v="+verbosity, "--logging-format=json", "--logtostderr", "--estimator=binpacking").StartLog(&out)
		klog.Info("plain")
		klog.V(2).Info("detail")
		klog.Background().V(5).Info("detail")
		klog.V(6).Info("too much")

		var got []string
		for text := range strings.Lines(out.String()) {
			var line struct{ Msg, Flags string }
			if err := json.Unmarshal([]byte(text), &line); err != nil {
				t.Fatal(err)
			}
			if line.Flags != "" {
				line.Msg = line.Flags
			}
			got = append(got, line.Msg)
		}
		if diff := cmp.Diff(append([]string{"--estimator --logtostderr"}, want...), got); diff != "" {
			t.Errorf("--v=%s: %s", verbosity, diff)
		}
	}
}

// Whatever is typed, the answer is options that the rest of the program can rely on, or an error.
func FuzzParse(f *testing.F) {
	for _, c := range effects {
		f.Add(c.arg)
	}
	f.Fuzz(func(t *testing.T, line string) {
		o, err := Parse(strings.Split(line, "|"))
		if err != nil {
			return
		}
		c := o.Control
		if len(c.Drain.Tiers) == 0 || c.Drain.Tiers[0].Grace < 0 || c.ScanInterval <= 0 || c.Plan.Limits.MemoryGiB.Max<<30 < 0 {
			t.Errorf("unusable options: %+v", c)
		}
		for name, g := range o.Discovery.Named {
			if name == "" || g.Min < 0 || g.Min > g.Max {
				t.Errorf("unusable group: %+v", g)
			}
		}
	})
}

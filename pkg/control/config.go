package control

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// Config holds the flags that bear on control. Fields are named after their flags.
type Config struct {
	Plan     plan.Config
	Template nodetemplate.Config

	// DryRun plans beside another autoscaler and writes nothing.
	DryRun bool
	// Self is the autoscaler's own pod, and Seed drives the random expander. Neither is a flag.
	Self model.PodKey
	Seed uint64

	ScanInterval        time.Duration
	EnforceMinSize      bool
	ScaleUpFromZero     bool
	MaxProvisionTime    time.Duration
	MaxStartupTime      time.Duration
	InitialBackoff      time.Duration
	MaxBackoff          time.Duration
	BackoffReset        time.Duration
	MaxUnreadyPercent   float64
	OKUnreadyCount      int
	ForceDeleteStrays   bool // --force-delete-unregistered-nodes
	ForceDeleteFailed   bool
	ProtectedWithdrawal bool // --withdraw-with-scale-in-protection

	ScaleDown               bool
	DelayAfterAdd           time.Duration
	DelayAfterDelete        time.Duration
	DelayAfterFailure       time.Duration
	DelayPerGroup           bool // --scale-down-delay-type-local
	MaxScaleDownParallelism int
	MaxDrainParallelism     int
	SoftTaintBatch          int
	CandidateTTL            time.Duration // 0 means that idle timers always survive a restart
	Drain                   DrainConfig
}

// DrainConfig says how a node is emptied.
type DrainConfig struct {
	Cordon          bool
	DelayAfterTaint time.Duration
	// Tiers is sorted by rising priority and never empty: --max-graceful-termination-sec is one tier.
	Tiers                []DrainTier
	MaxEvictionTime      time.Duration
	EvictDaemonsEmpty    bool
	EvictDaemonsOccupied bool
	DeletionDelayTimeout time.Duration
}

// DrainTier caps the grace period of pods from its priority up to the next tier's. The first tier
// also takes the pods below it.
type DrainTier struct {
	Priority int32
	Grace    time.Duration
}

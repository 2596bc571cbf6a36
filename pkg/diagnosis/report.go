package diagnosis

import "time"

// ReportPath is where the proxy serves its Report as JSON, to unsigned GET
// requests from the loopback interface.
const ReportPath = "/debug/credentials"

// Source is where the proxy's AWS credentials come from.
type Source string

// The sources of credentials.
const (
	SourceIRSA         Source = "irsa"
	SourcePodIdentity  Source = "pod-identity"
	SourceEnvironment  Source = "environment"
	SourceSharedConfig Source = "shared-config"
	SourceIMDS         Source = "imds"
	SourceNone         Source = "none"
)

// Report is what the proxy knows of its access to AWS. It never holds a secret.
type Report struct {
	// OK means that the first checks have finished and there is no Problem.
	OK bool `json:"ok"`
	// Ready means that there are credentials and that groups can be read. A
	// Problem with one action, such as a denied write, leaves it true.
	Ready bool `json:"ready"`
	// Starting means that the first checks are still running. Calls may be made
	// as soon as Region is set: they wait for the credentials.
	Starting bool `json:"starting,omitempty"`

	// Source is the source in use, also while it fails.
	Source Source `json:"source"`
	// Identity is the ARN that AWS sees.
	Identity string `json:"identity,omitempty"`
	// Region is empty until it is known, and then never changes.
	Region       string `json:"region"`
	RegionSource string `json:"regionSource,omitempty"`
	// Expires is zero for credentials that do not.
	Expires time.Time `json:"expires,omitzero"`
	// ReadOnly means that the proxy refuses every write.
	ReadOnly bool `json:"readOnly,omitempty"`

	Steps   []Step   `json:"steps"`
	Problem *Problem `json:"problem,omitempty"`
	// Notes are worth knowing but stop nothing, such as a denied optional permission.
	Notes []Problem `json:"notes,omitempty"`
}

// Step is one thing that the proxy tried, with its latest outcome.
type Step struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
}

// Outcome is how a Step ended.
type Outcome string

// The outcomes of a step.
const (
	Passed  Outcome = "ok"
	Failed  Outcome = "failed"
	Noted   Outcome = "note"
	Skipped Outcome = "skipped"
)

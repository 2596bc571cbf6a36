package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

// Examination is the outcome of every check that can be made without changing anything.
type Examination struct {
	diagnosis.Report
	// MissingPolicy grants the actions that were denied.
	MissingPolicy *Policy `json:"missingPolicy,omitempty"`
	// UntestedPolicy grants the writes, which are never tried.
	UntestedPolicy *Policy `json:"untestedPolicy,omitempty"`
	// TrustPolicy is what the role needs in order to accept this pod.
	TrustPolicy *Policy `json:"trustPolicy,omitempty"`
}

// Policy is an IAM policy document.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement is one statement of a Policy.
type Statement struct {
	Sid       string `json:",omitempty"`
	Effect    string
	Principal map[string]string `json:",omitempty"`
	Action    []string
	Resource  string                         `json:",omitempty"`
	Condition map[string]map[string][]string `json:",omitempty"`
}

func newPolicy(statements ...Statement) *Policy {
	if statements = slices.DeleteFunc(statements, func(s Statement) bool { return len(s.Action) == 0 }); len(statements) == 0 {
		return nil
	}
	return &Policy{Version: "2012-10-17", Statement: statements}
}

// grant returns a policy for the actions, with the required apart from the optional.
func grant(actions []*Action) *Policy {
	required, optional := Statement{Sid: "Required", Effect: "Allow", Resource: "*"}, Statement{Sid: "Optional", Effect: "Allow", Resource: "*"}
	for _, action := range actions {
		if action.required() {
			required.Action = append(required.Action, action.String())
		} else {
			optional.Action = append(optional.Action, action.String())
		}
	}
	return newPolicy(required, optional)
}

// Examine gets credentials as the proxy would, and tries each read that Outrigger makes.
func Examine(ctx context.Context, options Options) Examination {
	l := NewLink(options, slog.New(slog.DiscardHandler))
	_, problem := l.refresh(ctx)
	if problem != nil && problem.Code == diagnosis.ClockSkew {
		_, problem = l.refresh(ctx)
	}
	var e Examination
	var trials []diagnosis.Step
	if problem == nil {
		trials = e.tryActions(ctx, l)
	}
	l.status.started()
	e.Report = l.Report()
	e.Steps = append(slices.DeleteFunc(e.Steps, func(s diagnosis.Step) bool {
		return strings.Contains(s.Name, ":") || l.route != nil && l.route.endpoints[Service(s.Name)].url != ""
	}), trials...)
	if s, err := loadSettings(ctx); err == nil {
		e.TrustPolicy = trustPolicy(l.source, s)
	}
	return e
}

func (e *Examination) tryActions(ctx context.Context, l *Link) []diagnosis.Step {
	actions := slices.DeleteFunc(slices.Clone(allowed), func(a *Action) bool { return a.lost == otherClients })
	errs := make([]error, len(actions))
	// Services are tried side by side, so that their timeouts do not add up.
	var trying sync.WaitGroup
	for _, service := range services {
		trying.Go(func() { l.tryService(ctx, service, actions, errs) })
	}
	trying.Wait()

	var steps []diagnosis.Step
	var denied, untested []*Action
	for i, action := range actions {
		step := diagnosis.Step{Name: action.String(), Outcome: diagnosis.Passed}
		switch failure, _ := errors.AsType[*Failure](errs[i]); {
		case action.Write:
			step.Outcome, step.Detail, untested = diagnosis.Skipped, "a write is never tried", append(untested, action)
		case failure == nil || failure.Code == "":
		case action.required():
			step.Outcome, step.Detail = diagnosis.Failed, string(failure.Code)
		default:
			step.Outcome, step.Detail = diagnosis.Noted, fmt.Sprintf("%s; affects %s", failure.Code, action.lost)
		}
		if strings.HasPrefix(step.Detail, string(diagnosis.AccessDenied)) {
			denied = append(denied, action)
		}
		steps = append(steps, step)
	}
	e.MissingPolicy, e.UntestedPolicy = grant(denied), grant(untested)
	return steps
}

// tryService fills errs for the service's reads. Once the service proves out of
// reach, the rest share that failure.
func (l *Link) tryService(ctx context.Context, service Service, actions []*Action, errs []error) {
	var unreachable error
	for i, action := range actions {
		if action.Service != service || action.Write {
			continue
		}
		try := func() *Failure {
			if errs[i] = unreachable; unreachable == nil && action == whoAmI {
				errs[i] = l.identify(ctx)
			} else if unreachable == nil {
				errs[i] = l.check(ctx, action)
			}
			failure, _ := errors.AsType[*Failure](errs[i])
			return failure
		}
		failure := try()
		if failure != nil && failure.Code == diagnosis.ClockSkew {
			failure = try() // now with AWS's time
		}
		if failure != nil && failure.Answer.Status == 0 {
			unreachable = failure
		}
	}
}

func trustPolicy(source diagnosis.Source, s *settings) *Policy {
	if source == diagnosis.SourcePodIdentity {
		return newPolicy(Statement{Effect: "Allow", Principal: map[string]string{"Service": "pods.eks.amazonaws.com"}, Action: []string{"sts:AssumeRole", "sts:TagSession"}})
	}
	secret, _ := readToken(cmp.Or(s.env.WebIdentityTokenFilePath, s.shared.WebIdentityTokenFile)) // with no token there are no claims
	c, role := secret.claims(), strings.Split(cmp.Or(s.env.RoleARN, s.shared.RoleARN), ":")
	if c.Issuer == "" || len(role) < 6 || source != diagnosis.SourceIRSA && source != diagnosis.SourceSharedConfig {
		return nil
	}
	provider := strings.TrimPrefix(c.Issuer, "https://")
	return newPolicy(Statement{
		Effect:    "Allow",
		Principal: map[string]string{"Federated": fmt.Sprintf("arn:%s:iam::%s:oidc-provider/%s", role[1], role[4], provider)},
		Action:    []string{"sts:AssumeRoleWithWebIdentity"},
		Condition: map[string]map[string][]string{"StringEquals": {provider + ":sub": {c.Subject}, provider + ":aud": c.Audience}},
	})
}

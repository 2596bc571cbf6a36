package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

// Sources lists the sources of credentials in the SDK's order of preference.
var Sources = []diagnosis.Source{
	diagnosis.SourceEnvironment, diagnosis.SourceIRSA, diagnosis.SourceSharedConfig, diagnosis.SourcePodIdentity, diagnosis.SourceIMDS,
}

// fetch reads the settings afresh, so that a repaired or rotated file takes
// effect, and gets credentials from the one source that they name.
func (l *Link) fetch(ctx context.Context) (aws.Credentials, error) {
	s, err := loadSettings(ctx)
	if err != nil {
		return aws.Credentials{}, err
	}
	// The choice is made once: a source that vanishes must not give way to the node role.
	if l.source == "" {
		l.source = s.choose(l.options.Sources)
		l.status.recordChoice(l.source, s.passedOver(l.source, l.options.Sources))
	}
	if l.route == nil {
		err = l.findRoute(ctx, s)
	}
	if l.source == "" {
		return aws.Credentials{}, notInjected(l.options.Sources)
	}
	if err != nil {
		return aws.Credentials{}, err
	}
	base, err := l.fromSource(ctx, s)
	if err != nil || l.options.AssumeRole == "" {
		return base, err
	}
	return l.assumeRole(ctx, base)
}

// choose returns the first allowed source that is configured, even in part.
func (s *settings) choose(allowed []diagnosis.Source) diagnosis.Source {
	for _, source := range Sources {
		if s.configured(source) && (len(allowed) == 0 || slices.Contains(allowed, source)) {
			return source
		}
	}
	return ""
}

func (s *settings) configured(source diagnosis.Source) bool {
	switch source {
	case diagnosis.SourceEnvironment:
		return s.env.Credentials.HasKeys() || os.Getenv("AWS_ACCESS_KEY_ID") != "" || os.Getenv("AWS_SECRET_ACCESS_KEY") != ""
	case diagnosis.SourceIRSA:
		return s.env.WebIdentityTokenFilePath != "" || s.env.RoleARN != ""
	case diagnosis.SourceSharedConfig:
		return s.profileHasCredentials() || s.namesCredentialsFile() && !s.configured(diagnosis.SourcePodIdentity)
	case diagnosis.SourcePodIdentity:
		return cmp.Or(s.env.ContainerCredentialsEndpoint, s.env.ContainerCredentialsRelativePath, os.Getenv(agentTokenVariable)) != ""
	}
	return true
}

func (s *settings) profileHasCredentials() bool {
	p := &s.shared
	return p.Credentials.HasKeys() || cmp.Or(p.RoleARN, p.CredentialProcess, p.WebIdentityTokenFile, p.SSOSessionName, p.SSOStartURL, p.LoginSession) != ""
}

// namesCredentialsFile is false for an empty file such as /dev/null, the usual
// way to say that there is none.
func (s *settings) namesCredentialsFile() bool {
	info, err := os.Stat(s.env.SharedCredentialsFile)
	return s.env.SharedCredentialsFile != "" && (err != nil || info.Size() > 0)
}

// passedOver explains the sources that were not chosen.
func (s *settings) passedOver(chosen diagnosis.Source, allowed []diagnosis.Source) (steps []diagnosis.Step) {
	for _, source := range Sources {
		detail := "not configured"
		switch {
		case source == chosen:
			continue
		case len(allowed) > 0 && !slices.Contains(allowed, source):
			detail = "ruled out by --credentials-source"
		case s.configured(source):
			detail = "outranked by " + string(chosen)
		}
		steps = append(steps, diagnosis.Step{Name: "source " + string(source), Outcome: diagnosis.Skipped, Detail: detail})
	}
	return steps
}

const checkInjection = "Check that the pod's service account has the annotation eks.amazonaws.com/role-arn or a Pod Identity association, " +
	"and that the pod's annotation eks.amazonaws.com/skip-containers does not list awsproxy. " +
	"Then recreate the pod (kubectl rollout restart): EKS injects credentials only when a pod is created."

func notInjected(allowed []diagnosis.Source) diagnosis.Problem {
	names := strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", " or ")
	problem := diagnosis.Problem{
		Code:  diagnosis.NotInjected,
		Cause: "Credentials must come from " + names + " (--credentials-source), but the container has no such settings. The node role is not used instead.",
		Fix:   checkInjection,
	}
	if !slices.Contains(allowed, diagnosis.SourceIRSA) && !slices.Contains(allowed, diagnosis.SourcePodIdentity) {
		problem.Fix = "Give the awsproxy container those credentials and recreate the pod, or change --credentials-source."
	}
	return problem
}

func (l *Link) fromSource(ctx context.Context, s *settings) (aws.Credentials, error) {
	switch l.source {
	case diagnosis.SourceEnvironment:
		return fromEnvironment(s)
	case diagnosis.SourceIRSA:
		return l.fromWebIdentity(ctx, s.env.RoleARN, s.env.WebIdentityTokenFilePath, s.env.RoleSessionName)
	case diagnosis.SourceSharedConfig:
		return l.fromProfile(ctx, s)
	case diagnosis.SourcePodIdentity:
		return fromAgent(ctx, s)
	}
	c, err := fromMetadata(ctx, s)
	// The SDK cuts their life to an hour by our clock, and expiry is judged by AWS's.
	if left := time.Until(c.Expires); left > time.Hour-time.Minute {
		c.Expires = l.now().Add(left)
	}
	return c, err
}

func fromEnvironment(s *settings) (aws.Credentials, error) {
	c := s.env.Credentials
	if !c.HasKeys() {
		return aws.Credentials{}, badConfig("The environment", errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set"))
	}
	// A Secret made with echo ends in a newline.
	c.AccessKeyID, c.SecretAccessKey, c.SessionToken = strings.TrimSpace(c.AccessKeyID), strings.TrimSpace(c.SecretAccessKey), strings.TrimSpace(c.SessionToken)
	return c, nil
}

// fromProfile lets the SDK interpret the profile, but on our clients, so that
// endpoint overrides, the corrected clock and the ban on IMDSv1 hold for it too.
func (l *Link) fromProfile(ctx context.Context, s *settings) (aws.Credentials, error) {
	profile := cmp.Or(s.env.SharedConfigProfile, config.DefaultSharedConfigProfile)
	switch {
	case !s.profileHasCredentials():
		return aws.Credentials{}, badConfig("The shared credentials file", fmt.Errorf("%s is missing or unreadable, or has no credentials in a section [%s]",
			cmp.Or(s.env.SharedCredentialsFile, config.DefaultSharedCredentialsFilename()), profile))
	case s.shared.WebIdentityTokenFile != "":
		return l.fromWebIdentity(ctx, s.shared.RoleARN, s.shared.WebIdentityTokenFile, s.shared.RoleSessionName)
	}
	metadata, _ := metadataClient(s)
	sdk, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(profile), config.WithRegion(l.route.region), config.WithDefaultsMode(aws.DefaultsModeLegacy), config.WithLogger(logging.Nop{}),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = metadata }),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) { o.Client = l.stsAs(nil) }),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if theirs, ok := o.Client.(*sts.Client); ok {
				o.Client = l.stsAs(theirs.Options().Credentials)
			}
		}))
	if err != nil {
		return aws.Credentials{}, badConfig("The profile "+profile, err)
	}
	c, err := sdk.Credentials.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's message can quote the program's output, which is the secret.
		return c, badConfig("The profile "+profile, errors.New("its credential_process failed, or printed something other than credentials"))
	}
	return c, explainAssumeRole(err, s.shared.RoleARN)
}

func (l *Link) assumeRole(ctx context.Context, base aws.Credentials) (aws.Credentials, error) {
	client := l.stsAs(credentials.StaticCredentialsProvider{Value: base})
	c, err := stscreds.NewAssumeRoleProvider(client, l.options.AssumeRole, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = sessionName, chainedLifetime
		if l.options.ExternalID != "" {
			o.ExternalID = &l.options.ExternalID
		}
	}).Retrieve(ctx)
	return c, explainAssumeRole(err, l.options.AssumeRole)
}

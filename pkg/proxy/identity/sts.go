package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

const (
	// sessionName is how the proxy appears in CloudTrail.
	sessionName = "outrigger"
	stsAudience = "sts.amazonaws.com"
	// chainedLifetime is the most that STS grants when one role assumes another.
	chainedLifetime = time.Hour
)

func (l *Link) fromWebIdentity(ctx context.Context, role, tokenFile, session string) (aws.Credentials, error) {
	switch role = strings.TrimSpace(role); {
	case role == "":
		return aws.Credentials{}, badConfig("The web identity", errors.New("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not"))
	case tokenFile == "":
		return aws.Credentials{}, diagnosis.Problem{
			Code:  diagnosis.TokenMissing,
			Cause: "AWS_ROLE_ARN is set, but AWS_WEB_IDENTITY_TOKEN_FILE is not. The node role is not used instead.",
			Fix:   "Remove AWS_ROLE_ARN from the container's env: while it is there, EKS adds neither variable. " + checkInjection,
		}
	}
	token, err := readToken(tokenFile)
	if err != nil {
		return aws.Credentials{}, err
	}
	c, err := stscreds.NewWebIdentityRoleProvider(l.stsAs(nil), role, token, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = cmp.Or(session, sessionName)
	}).Retrieve(ctx)
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Answer.Code != "" {
		failure.Answer.Message = redact(failure.Answer.Message, string(token))
		return c, explainWebIdentity(failure, role, token.claims())
	}
	return c, err
}

func explainWebIdentity(f *Failure, role string, c claims) error {
	problem := func(code diagnosis.Code, what, fix string) error {
		return diagnosis.Problem{Code: code, Cause: fmt.Sprintf("%s %s The token has %s.", what, f.Answer, c), Fix: fix}
	}
	switch code, message := strings.TrimSuffix(f.Answer.Code, "Exception"), strings.ToLower(f.Answer.Message); {
	case code == "AccessDenied":
		return problem(diagnosis.RoleRefused, "STS refused sts:AssumeRoleWithWebIdentity for "+role+".",
			"Check that the role exists, and that its trust policy names this issuer's OIDC provider with exactly this sub and aud. `awsproxy doctor` prints the policy that the token needs.")
	case code == "ExpiredToken" || code == "InvalidIdentityToken" && strings.Contains(message, "expired"):
		return problem(diagnosis.TokenExpired, "STS says that the service account token has expired.", fixExpiredToken)
	case code == "InvalidIdentityToken" && strings.Contains(message, "audience"):
		return problem(diagnosis.WrongAudience, "The OIDC provider in IAM does not list the token's audience.",
			"Add that audience to the provider (aws iam add-client-id-to-open-id-connect-provider), or set the service account's annotation eks.amazonaws.com/audience to "+stsAudience+" and recreate the pod.")
	case code == "InvalidIdentityToken" && strings.Contains(message, "no openidconnect provider"):
		return problem(diagnosis.NoOIDCProvider, "The account of "+role+" has no OIDC provider for the cluster.",
			"Create one for the issuer in that account: eksctl utils associate-iam-oidc-provider --approve --cluster NAME, or aws iam create-open-id-connect-provider.")
	case code == "InvalidIdentityToken" || code == "IDPRejectedClaim" || code == "IDPCommunicationError":
		return problem(diagnosis.TokenInvalid, "STS could not verify the service account token.",
			"Check that the issuer's discovery document and keys are reachable from the internet, and that the OIDC provider's URL and thumbprint in IAM are current.")
	}
	return explainSTS(f, role)
}

func explainAssumeRole(err error, role string) error {
	f, ok := errors.AsType[*Failure](err)
	switch {
	case !ok:
		return err
	case f.Code != diagnosis.AccessDenied:
		return explainSTS(f, role)
	}
	return diagnosis.Problem{
		Code:  diagnosis.RoleRefused,
		Cause: fmt.Sprintf("STS refused sts:AssumeRole for %s. %s", role, f.Answer),
		Fix:   "Allow sts:AssumeRole on that role in the first identity's policy, name that identity in the role's trust policy, and give the external id that the trust policy asks for.",
	}
}

func explainSTS(f *Failure, role string) error {
	switch f.Answer.Code {
	case "RegionDisabledException":
		return diagnosis.Problem{
			Code:  diagnosis.STSRegionDisabled,
			Cause: fmt.Sprintf("STS is switched off in this region for the account of %s. %s", role, f.Answer),
			Fix:   "Activate the region's STS endpoint in the IAM console, under Account settings.",
		}
	case "ValidationError":
		return badConfig("The role "+role, errors.New(f.Answer.String()))
	}
	return f
}

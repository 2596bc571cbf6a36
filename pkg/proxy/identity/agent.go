package identity

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/smithy-go"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

const (
	agentTokenVariable = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"
	// agentPatience allows for the agent's own call to EKS Auth.
	agentPatience = 10 * time.Second
	ecsAgent      = "169.254.170.2"
)

var agentHosts = []string{"169.254.170.23", "fd00:ec2::23", ecsAgent, "localhost"}

// agentURL refuses to send the pod's token in the clear to anything off the node.
func agentURL(s *settings) (string, error) {
	if path := s.env.ContainerCredentialsRelativePath; path != "" {
		return "http://" + ecsAgent + "/" + strings.TrimPrefix(path, "/"), nil
	}
	text := s.env.ContainerCredentialsEndpoint
	if err := checkURL(text); err != nil {
		return "", err
	}
	u, _ := url.Parse(text)
	address, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "http" && !address.IsLoopback() && !slices.Contains(agentHosts, u.Hostname()) {
		return "", fmt.Errorf("%s is neither the agent's address nor loopback, so it needs https", u.Host)
	}
	return text, nil
}

func fromAgent(ctx context.Context, s *settings) (aws.Credentials, error) {
	address, err := agentURL(s)
	if err != nil {
		return aws.Credentials{}, badConfig("AWS_CONTAINER_CREDENTIALS_FULL_URI", err)
	}
	secret := token(s.env.ContainerAuthorizationToken)
	if path := os.Getenv(agentTokenVariable); path != "" {
		if secret, err = readToken(path); err != nil {
			return aws.Credentials{}, err
		}
	}
	agent := newNeighbor(s.roots, agentPatience)
	c, err := endpointcreds.New(address, func(o *endpointcreds.Options) {
		o.HTTPClient, o.Retryer, o.AuthorizationTokenProvider = agent, aws.NopRetryer{}, secret
	}).Retrieve(ctx)
	if err != nil {
		return c, explainAgent(agent, err, secret)
	}
	return c, nil
}

func explainAgent(agent *neighbor, err error, secret token) diagnosis.Problem {
	const needsEndpoint = "A cluster with no way to the internet needs the VPC endpoint com.amazonaws.REGION.eks-auth."
	if b := agent.broken; b != nil && b.step != stepReply {
		return diagnosis.Problem{
			Code:  diagnosis.NoPodIdentityAgent,
			Cause: fmt.Sprintf("Could not connect to the EKS Pod Identity agent at %s: %s", b.host, b.reason()),
			Fix:   "Install the add-on eks-pod-identity-agent, and check that its DaemonSet runs on this node and that no network policy blocks that address. It does not run on Fargate.",
		}
	}
	said := err.Error()
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		said = reply.ErrorCode() + " " + reply.ErrorMessage()
	}
	problem := func(code diagnosis.Code, what, fix string) diagnosis.Problem {
		return diagnosis.Problem{Code: code, Fix: fix,
			Cause: fmt.Sprintf("%s The Pod Identity agent said: %s The token has %s.", what, quote(redact(said, string(secret))), secret.claims())}
	}
	switch {
	case strings.Contains(said, "ResourceNotFound"):
		return problem(diagnosis.NoAssociation, "The service account has no Pod Identity association.",
			"Create one for this namespace and service account (aws eks create-pod-identity-association), then recreate the pod.")
	case strings.Contains(said, "AccessDenied"):
		return problem(diagnosis.RoleRefused, "EKS could not assume the associated role.",
			"Let the role's trust policy allow sts:AssumeRole and sts:TagSession to pods.eks.amazonaws.com, and the node role eks-auth:AssumeRoleForPodIdentity.")
	case strings.Contains(said, "ExpiredToken"):
		return problem(diagnosis.TokenExpired, "The Pod Identity token has expired.", fixExpiredToken)
	case strings.Contains(said, "InvalidToken") && strings.Contains(strings.ToLower(said), "aud"):
		return problem(diagnosis.WrongAudience, "The token is not for Pod Identity.", "Give the projected token the audience pods.eks.amazonaws.com, or let EKS inject it.")
	case strings.Contains(said, "InvalidToken"):
		return problem(diagnosis.TokenInvalid, "EKS did not accept the token.", "Recreate the pod, and let EKS inject the token.")
	case strings.Contains(said, "Throttling") || agent.status == http.StatusTooManyRequests:
		return problem(diagnosis.Throttled, "EKS Auth is throttling the agent.", "It is retried. If it lasts, look for pods that ask for credentials in a loop.")
	}
	return problem(diagnosis.Unreachable, "The agent got no credentials from EKS Auth.", "Read the agent's log on this node. "+needsEndpoint)
}

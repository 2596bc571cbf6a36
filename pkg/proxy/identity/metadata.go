package identity

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

// metadataPatience is generous: the service is on the node's own hardware.
const metadataPatience = 1500 * time.Millisecond

const useOwnRole = "give the service account a role of its own (IRSA or Pod Identity), which needs no metadata. If it has one, this pod did not get it. " + checkInjection

// metadataClient speaks IMDSv2 only.
func metadataClient(s *settings) (*imds.Client, *neighbor) {
	node := newNeighbor(s.roots, metadataPatience)
	return imds.New(imds.Options{
		HTTPClient: node, Retryer: aws.NopRetryer{}, EnableFallback: aws.FalseTernary,
		Endpoint:     cmp.Or(s.env.EC2IMDSEndpoint, s.shared.EC2IMDSEndpoint),
		EndpointMode: cmp.Or(s.env.EC2IMDSEndpointMode, s.shared.EC2IMDSEndpointMode),
	}), node
}

func metadataRegion(ctx context.Context, s *settings) (string, error) {
	client, node := metadataClient(s)
	out, err := client.GetRegion(ctx, nil)
	if err != nil {
		return "", explainMetadata(s, node, err)
	}
	return out.Region, nil
}

func fromMetadata(ctx context.Context, s *settings) (aws.Credentials, error) {
	client, node := metadataClient(s)
	c, err := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = client }).Retrieve(ctx)
	switch {
	case err == nil:
		return c, nil
	case node.method == http.MethodGet && (node.status == http.StatusNotFound || node.status == http.StatusOK):
		return c, diagnosis.Problem{
			Code:  diagnosis.NoInstanceProfile,
			Cause: "No other credentials are configured, and instance metadata has no usable role for this node: " + quote(err.Error()),
			Fix:   "Attach an instance profile whose role trusts ec2.amazonaws.com, or " + useOwnRole,
		}
	}
	return c, explainMetadata(s, node, err)
}

func explainMetadata(s *settings, node *neighbor, err error) diagnosis.Problem {
	switch b := node.broken; {
	case s.env.EC2IMDSClientEnableState == imds.ClientDisabled:
		return diagnosis.Problem{Code: diagnosis.IMDSDisabled, Cause: "AWS_EC2_METADATA_DISABLED forbids the use of instance metadata.", Fix: "Unset it, or " + useOwnRole}
	case node.status == http.StatusForbidden:
		return diagnosis.Problem{
			Code:  diagnosis.IMDSDisabled,
			Cause: "Instance metadata answers 403: it is switched off on this node.",
			Fix:   "Set HttpEndpoint to enabled in the launch template's MetadataOptions, or " + useOwnRole,
		}
	case b != nil && b.step == stepReply && b.timedOut() && node.method == http.MethodPut:
		return diagnosis.Problem{
			Code:  diagnosis.IMDSHopLimit,
			Cause: fmt.Sprintf("Instance metadata at %s accepts connections, but its token reply never arrives. That is the mark of a hop limit of 1, the default on AL2023 nodes, which keeps the reply from pods.", b.host),
			Fix:   "Set HttpPutResponseHopLimit to 2 in the launch template (for a running node: aws ec2 modify-instance-metadata-options --instance-id ID --http-put-response-hop-limit 2), or " + useOwnRole,
		}
	case b != nil:
		err = fmt.Errorf("%s: %s", b.host, b.reason())
	}
	return diagnosis.Problem{
		Code:  diagnosis.IMDSUnreachable,
		Cause: "Instance metadata (IMDSv2) is out of reach: " + quote(err.Error()),
		Fix:   "There is none on Fargate or outside EC2, and a network policy may block it. Unblock it, or " + useOwnRole,
	}
}

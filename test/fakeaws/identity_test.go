package fakeaws_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

func TestEachCredentialSourceYieldsItsRoleUntilItsFault(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	arn := cloud.SetRole("scaler", nil)
	cloud.SetRole(fakeaws.PodIdentityRole, nil)
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte(fakeaws.WebIdentityToken("ns", "sa", time.Now().Add(time.Hour))), 0o600); err != nil {
		t.Fatal(err)
	}
	metadata := imds.New(imds.Options{Endpoint: cloud.MetadataURL(), EnableFallback: aws.FalseTernary})

	for _, test := range []struct {
		role     string
		provider aws.CredentialsProvider
		fault    fakeaws.Faults
	}{
		{"scaler", stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(config), arn, stscreds.IdentityTokenFile(token)), fakeaws.Faults{STS: fakeaws.RoleRefused}},
		{"scaler", stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), arn), fakeaws.Faults{STS: fakeaws.RegionDisabled}},
		{fakeaws.NodeRole, ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = metadata }), fakeaws.Faults{NoInstanceProfile: true}},
		{fakeaws.PodIdentityRole, endpointcreds.New(cloud.PodIdentityURL(), func(o *endpointcreds.Options) { o.AuthorizationToken = "token" }), fakeaws.Faults{PodIdentity: fakeaws.NoAssociation}},
	} {
		caller := config.Copy()
		caller.Credentials = test.provider
		cloud.SetFaults(fakeaws.Faults{})
		must(sts.NewFromConfig(caller).GetCallerIdentity(t.Context(), nil))
		calls := cloud.Calls()
		equal(t, "role", calls[len(calls)-1].Role, test.role)
		equal(t, "a write outside the policy", resize(t, caller, "g", 1), "AccessDenied")

		cloud.SetFaults(test.fault)
		if _, err := test.provider.Retrieve(t.Context()); err == nil {
			t.Errorf("%T got credentials despite %+v", test.provider, test.fault)
		}
	}
}

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

// irsaCloud points the environment at a stand-in, as a pod whose role has the policy.
func irsaCloud(t testing.TB, policy fakeaws.Policy) *fakeaws.Cloud {
	cloud := fakeaws.New(fakeaws.Options{})
	t.Cleanup(cloud.Close)
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte(fakeaws.WebIdentityToken("kube-system", "outrigger", time.Now().Add(time.Hour))), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, setting := range append(cloud.Env(), "AWS_REGION=us-east-1", "AWS_ROLE_ARN="+cloud.SetRole("scaler", policy), "AWS_WEB_IDENTITY_TOKEN_FILE="+token) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	return cloud
}

func expect(t *testing.T, command string, status int, parts ...string) string {
	t.Helper()
	var out strings.Builder
	got := run(t.Context(), strings.Fields(command), &out, &out)
	words := strings.Join(strings.Fields(out.String()), " ")
	if got != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(words, part) }) {
		t.Errorf("awsproxy %s: want status %d and %q, got %d and:\n%s", command, status, parts, got, &out)
	}
	return out.String()
}

func TestWrongUsageNamesTheFlag(t *testing.T) {
	irsaCloud(t, nil)
	expect(t, "--credentials-source=ira", 2, `"ira" is not one of`, "irsa")
	expect(t, "--assume-role-external-id=x", 2, "needs --assume-role-arn")
	expect(t, "--log-format=xml", 2, "text or json")
	expect(t, "doctor -o yaml", 2, "table or json")
	expect(t, "docter", 2, "docter")
	expect(t, "--listen=127.0.0.1:0 --health-listen=127.0.0.1:0 --caller-key-file="+os.DevNull+"/key", 1, "caller key")
	expect(t, "--version", 0, "awsproxy version")
}

func TestDoctorPassesTheMinimalPolicyAndListsWhatMoreIsPossible(t *testing.T) {
	cloud := irsaCloud(t, fakeaws.MinimalPolicy)
	expect(t, "doctor", 0, "autoscaling:DescribeAutoScalingGroups ok", "eks:DescribeNodegroup ok", "pricing:GetProducts note access-denied",
		"autoscaling:SetDesiredCapacity skipped", "assumed-role/scaler", "No problem found")
	for _, call := range cloud.Calls() {
		if service, operation, _ := strings.Cut(call.Action, ":"); service != "sts" && identity.Allowed(identity.Service(service), operation).Write {
			t.Errorf("doctor tried %s", call.Action)
		}
	}
}

func TestDoctorsStatementsCureTheDenials(t *testing.T) {
	cloud := irsaCloud(t, nil)
	var before, after identity.Examination
	if err := json.Unmarshal([]byte(expect(t, "doctor -o json", 1, `"code": "access-denied"`)), &before); err != nil {
		t.Fatal(err)
	}
	cloud.SetRole("scaler", slices.Concat(before.MissingPolicy.Statement[0].Action, before.MissingPolicy.Statement[1].Action))
	if err := json.Unmarshal([]byte(expect(t, "doctor -o json", 0)), &after); err != nil || after.MissingPolicy != nil || len(after.Notes) > 0 {
		t.Errorf("got %+v, %v", after, err)
	}
}

func TestDoctorPrintsTheTrustPolicyThatTheTokenNeeds(t *testing.T) {
	irsaCloud(t, nil).SetFaults(fakeaws.Faults{STS: fakeaws.RoleRefused})
	expect(t, "doctor", 1, "Problem (role-refused)", `"Federated": "arn:aws:iam::123456789012:oidc-provider/issuer.invalid"`,
		`"issuer.invalid:sub": [ "system:serviceaccount:kube-system:outrigger" ]`, `"issuer.invalid:aud": [ "sts.amazonaws.com" ]`)
}

func TestDoctorFailsOnlyForWhatAutoscalingNeeds(t *testing.T) {
	cloud := irsaCloud(t, fakeaws.Everything)
	cloud.SetFaults(fakeaws.Faults{Down: fakeaws.Actions{"ec2:*", "pricing:*"}})
	expect(t, "doctor", 0, "Note (unreachable)", "com.amazonaws.us-east-1.ec2")
	cloud.SetFaults(fakeaws.Faults{Down: fakeaws.Actions{"autoscaling:*"}})
	expect(t, "doctor", 1, "Problem (unreachable)", "com.amazonaws.us-east-1.autoscaling")
}

func TestProbePrintsTheAnswerAndTellsItsStatus(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/unready" {
			http.Error(w, "the diagnosis", http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	expect(t, "probe "+server.URL, 0)
	expect(t, "probe "+server.URL+"/unready", 1, "the diagnosis")
}

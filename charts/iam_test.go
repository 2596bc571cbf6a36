package charts_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity"
)

func TestIAMPoliciesGrantOnlyWhatTheProxySignsAndTieWritesToTheCluster(t *testing.T) {
	for _, part := range []string{"required", "optional"} {
		document, err := os.ReadFile("../deploy/iam/" + part + ".json")
		check(t, err)
		var policy struct {
			Statement []struct {
				Action    []string
				Condition json.RawMessage
			}
		}
		check(t, json.Unmarshal(document, &policy))
		for _, statement := range policy.Statement {
			for _, name := range statement.Action {
				service, operation, _ := strings.Cut(name, ":")
				action := identity.Allowed(identity.Service(service), operation)
				if action == nil {
					t.Fatalf("%s grants %s, which the proxy never signs", part, name)
				}
				// AWS's Describe calls take no tag condition, and would be denied under one.
				equal(t, name+" has the cluster's tag as a condition", strings.Contains(string(statement.Condition), "CLUSTER_NAME"), action.Write)
			}
		}
	}
}

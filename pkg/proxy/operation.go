package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity"
)

// operation is an allowed request. Its Call is built anew from what was parsed,
// so AWS cannot read another operation out of it than the one that was checked.
type operation struct {
	identity.Call
	// params is nil unless the service speaks the query protocol.
	params url.Values
}

var (
	nodegroupPath = regexp.MustCompile(`^/clusters/[0-9A-Za-z][\w-]*/node-groups/[0-9A-Za-z][\w-]*$`)
	parameterName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9.]*$`)
)

func parseOperation(r *http.Request, service identity.Service, body []byte) (op operation, refused *refusal) {
	name := r.Method + " " + r.URL.Path
	switch service {
	case identity.EKS:
		if r.Method == http.MethodGet && r.URL.RawQuery == "" && nodegroupPath.MatchString(r.URL.Path) {
			op.Action, op.Path = identity.Allowed(service, "DescribeNodegroup"), r.URL.Path
		}
	case identity.Pricing:
		if target, ok := strings.CutPrefix(r.Header.Get("X-Amz-Target"), identity.PricingTarget); ok {
			name, op.Action, op.Body = target, identity.Allowed(service, target), body
		}
	case identity.AutoScaling, identity.EC2, identity.STS:
		if op.params, refused = parseParams(r, body); refused != nil {
			return op, refused
		}
		name = op.params.Get("Action")
		op.Action, op.Body = identity.Allowed(service, name), []byte(op.params.Encode())
	}
	if op.Action == nil {
		return op, &refusal{http.StatusForbidden, diagnosis.Problem{
			Code:  diagnosis.NotAllowed,
			Cause: fmt.Sprintf("The operation %.100q of %.40q is not on the proxy's allow-list.", name, service),
			Fix:   "Call AWS with credentials of your own; the proxy signs only what autoscaling needs.",
		}}
	}
	return op, nil
}

func parseParams(r *http.Request, body []byte) (url.Values, *refusal) {
	malformed := func(cause string) (url.Values, *refusal) {
		return nil, badRequest(http.StatusBadRequest, cause, "Send what the AWS SDKs send: a form, posted to /, with each parameter once.")
	}
	if r.URL.Path != "/" || r.Method != http.MethodPost && r.Method != http.MethodGet {
		return malformed("The request is not in AWS's query protocol.")
	}
	params, err := url.ParseQuery(r.URL.RawQuery + "&" + string(body))
	if err != nil {
		return malformed("The parameters are not a valid form.")
	}
	for name, values := range params {
		secondAction := name != "Action" && (strings.EqualFold(name, "Action") || strings.EqualFold(name, "Operation"))
		if len(values) > 1 || secondAction || !parameterName.MatchString(name) {
			return malformed(fmt.Sprintf("The parameter %.60q is repeated, or is not one that an operation takes.", name))
		}
	}
	return params, nil
}

// target says what a write acts on, as log attributes.
func (op operation) target() (attributes []any) {
	var instances []string
	if id := op.params.Get("InstanceId"); id != "" {
		instances = append(instances, id)
	}
	for n := 1; op.params.Has(fmt.Sprint("InstanceIds.member.", n)); n++ {
		instances = append(instances, op.params.Get(fmt.Sprint("InstanceIds.member.", n)))
	}
	for _, pair := range [][2]string{
		{"group", op.params.Get("AutoScalingGroupName")},
		{"instances", strings.Join(instances, ",")},
		{"desired", op.params.Get("DesiredCapacity")},
		{"decrement", op.params.Get("ShouldDecrementDesiredCapacity")},
		{"protected", op.params.Get("ProtectedFromScaleIn")},
	} {
		if pair[1] != "" {
			attributes = append(attributes, pair[0], pair[1])
		}
	}
	return attributes
}

package proxy

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"net/http"
	"strings"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity"
	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/lookup"
)

const headerRequestID = "X-Amzn-Requestid"

// refusal is the proxy's own no.
type refusal struct {
	status int
	diagnosis.Problem
}

func badRequest(status int, cause, fix string) *refusal {
	return &refusal{status, diagnosis.Problem{Code: diagnosis.BadRequest, Cause: cause, Fix: fix}}
}

// errorReply is an error as AWS would state it.
type errorReply struct {
	identity.Answer
	// result is the problem's code, or else AWS's.
	result string
}

func replyFor(err error) errorReply {
	own := func(status int, code string, p diagnosis.Problem) errorReply {
		return errorReply{identity.Answer{Status: status, Code: code, Message: p.Error()}, string(p.Code)}
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return own(refused.status, diagnosis.ErrorRefused, refused.Problem)
	}
	if invalid, ok := errors.AsType[lookup.Invalid](err); ok {
		return errorReply{identity.Answer{Status: http.StatusBadRequest, Code: invalid.Code, Message: invalid.Message}, invalid.Code}
	}
	switch f, ok := errors.AsType[*identity.Failure](err); {
	case !ok:
		return own(http.StatusBadGateway, diagnosis.ErrorOutcomeUnknown, diagnosis.Problem{
			Code: diagnosis.AWSError, Cause: "AWS's answer was late or could not be read: " + err.Error() + ".", Fix: "Ask again; if it lasts, run `awsproxy doctor`.",
		})
	case f.Code == "":
		return errorReply{f.Answer, f.Answer.Code}
	// A request with the wrong time is turned away at AWS's door, and the next is signed with the right one.
	case !f.Sent || f.Code == diagnosis.ClockSkew:
		return own(http.StatusServiceUnavailable, diagnosis.ErrorNotSent, f.Problem)
	case f.Answer.Code == "":
		return own(http.StatusBadGateway, diagnosis.ErrorOutcomeUnknown, f.Problem)
	default: // AWS's code stays, for callers' retry rules
		reply := own(f.Answer.Status, f.Answer.Code, f.Problem)
		reply.RequestID = f.Answer.RequestID
		return reply
	}
}

// guessService finds the protocol in which the sender of any request expects an error.
func guessService(r *http.Request) identity.Service {
	var unsigned identity.Service
	switch {
	case r.Header.Get("X-Amz-Target") != "":
		return identity.Pricing
	case r.URL.Path != "/":
		unsigned = identity.EKS
	case strings.Contains(r.UserAgent(), "api/ec2") || strings.Contains(r.UserAgent(), "command#ec2"):
		unsigned = identity.EC2
	}
	return cmp.Or(parseSignature(r.Header.Get("Authorization")).service, unsigned)
}

func contentType(service identity.Service) string {
	switch service {
	case identity.Pricing:
		return "application/x-amz-json-1.1"
	case identity.EKS:
		return "application/json"
	}
	return "text/xml; charset=utf-8"
}

func (e errorReply) write(w http.ResponseWriter, service identity.Service) {
	w.Header().Set("Content-Type", contentType(service))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Amzn-Errortype", e.Code)
	if e.RequestID != "" {
		w.Header().Set(headerRequestID, e.RequestID)
	}
	w.WriteHeader(e.Status)
	type detail struct{ Type, Code, Message string }
	fault := detail{"Sender", e.Code, e.Message}
	if e.Status >= 500 {
		fault.Type = "Receiver"
	}
	// A failed write means that the caller has gone.
	switch service {
	case identity.Pricing, identity.EKS:
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": e.Code, "message": e.Message, "Message": e.Message})
	case identity.EC2:
		_ = xml.NewEncoder(w).Encode(struct {
			XMLName   xml.Name `xml:"Response"`
			Error     detail   `xml:"Errors>Error"`
			RequestID string
		}{Error: fault, RequestID: e.RequestID})
	default:
		_ = xml.NewEncoder(w).Encode(struct {
			XMLName   xml.Name `xml:"ErrorResponse"`
			Error     detail
			RequestID string `xml:"RequestId"`
		}{Error: fault, RequestID: e.RequestID})
	}
}

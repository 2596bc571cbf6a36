package identity

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

const fixExpiredToken = "The kubelet should renew it. Mount the projected volume as a directory, not by subPath; check the node's clock and the kubelet's log; then recreate the pod."

// token is a service account token: a secret.
type token []byte

func (t token) GetIdentityToken() ([]byte, error) { return t, nil }

func (t token) GetToken() (string, error) { return string(t), nil }

func readToken(path string) (token, error) {
	text, err := os.ReadFile(path)
	text = bytes.TrimSpace(text)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0:
		return nil, diagnosis.Problem{
			Code:  diagnosis.TokenMissing,
			Cause: fmt.Sprintf("The service account token %s is missing or empty. The node role is not used instead.", path),
			Fix:   "Mount the projected token there, or leave the variable out so that EKS adds both. " + checkInjection,
		}
	case err != nil:
		return nil, diagnosis.Problem{
			Code:  diagnosis.TokenUnreadable,
			Cause: fmt.Sprintf("User %d cannot read the service account token: %s", os.Getuid(), quote(err.Error())),
			Fix:   "Check that the path names the token file, and set securityContext.fsGroup on the pod, which lets its containers read projected tokens.",
		}
	}
	return text, nil
}

// claims are the public parts of a token. They are shown, never trusted.
type claims struct {
	Issuer   string   `json:"iss"`
	Subject  string   `json:"sub"`
	Audience audience `json:"aud"`
	Expires  int64    `json:"exp"`
}

// audience is one string or a list of them.
type audience []string

func (a *audience) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("[")) {
		text = []byte("[" + string(text) + "]")
	}
	return json.Unmarshal(text, (*[]string)(a))
}

// claims returns what can be read; nothing if the token is not a JWT.
func (t token) claims() (c claims) {
	if parts := strings.Split(string(t), "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &c)
	}
	return c
}

func (c claims) String() string {
	if c.Issuer == "" && c.Subject == "" {
		return "no readable claims, so it is not a service account token"
	}
	return fmt.Sprintf("issuer %.200q, sub %.200q, aud %.200q and expiry %s",
		c.Issuer, c.Subject, strings.Join(c.Audience, ","), time.Unix(c.Expires, 0).UTC().Format(time.RFC3339))
}

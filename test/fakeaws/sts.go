package fakeaws

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"time"
)

// WebIdentityToken returns a token shaped like the one that EKS mounts for a
// service account. The Cloud accepts any non-empty token; [Faults.STS] makes it refuse.
func WebIdentityToken(namespace, serviceAccount string, expires time.Time) string {
	claims := fmt.Sprintf(`{"iss":"https://issuer.invalid","sub":"system:serviceaccount:%s:%s","aud":["sts.amazonaws.com"],"exp":%d}`,
		namespace, serviceAccount, expires.Unix())
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(claims)) + "." + encode([]byte("unsigned"))
}

func (c *Cloud) assumeRoleWithWebIdentity(r *request) (any, error) {
	if r.params["WebIdentityToken"] == "" {
		return nil, badRequest("ValidationError", "Value at 'webIdentityToken' failed to satisfy constraint: Member must have length greater than or equal to 4")
	}
	return c.assume(r, RoleRefused)
}

func (c *Cloud) assumeRole(r *request) (any, error) {
	return c.assume(r, Refusal{http.StatusForbidden, "AccessDenied",
		fmt.Sprintf("User: %s is not authorized to perform: sts:AssumeRole on resource: %s", r.caller.arn(), r.params["RoleArn"])})
}

// assume answers for a missing role as for one that does not trust the caller, as STS does.
func (c *Cloud) assume(r *request, untrusted Refusal) (any, error) {
	role := path.Base(r.params["RoleArn"])
	_, exists := c.roles[role]
	switch {
	case !exists || c.faults.STS == RoleRefused:
		return nil, untrusted
	case c.faults.STS != Refusal{}:
		return nil, c.faults.STS
	}
	s := c.newSession(role, r.params["RoleSessionName"])
	return struct {
		KeyID      string `xml:"Credentials>AccessKeyId"`
		Secret     string `xml:"Credentials>SecretAccessKey"`
		Token      string `xml:"Credentials>SessionToken"`
		Expiration string `xml:"Credentials>Expiration"`
		ARN        string `xml:"AssumedRoleUser>Arn"`
		RoleID     string `xml:"AssumedRoleUser>AssumedRoleId"`
	}{s.credentials.AccessKeyID, s.credentials.SecretAccessKey, s.credentials.SessionToken, timestamp(s.credentials.Expires), s.arn(), s.userID()}, nil
}

func (c *Cloud) getCallerIdentity(r *request) (any, error) {
	return struct {
		Account, Arn string
		UserID       string `xml:"UserId"`
	}{Account, r.caller.arn(), r.caller.userID()}, nil
}

func (s session) userID() string { return "AROAEXAMPLEROLEID:" + s.name }

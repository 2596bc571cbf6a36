package identity

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"time"
)

const (
	forever      = time.Duration(math.MaxInt64)
	checkTimeout = 10 * time.Second
	// identityPatience is how long the first report waits to name the identity.
	// A private cluster that needs no STS may have no route to it.
	identityPatience = time.Second
)

// watchAccess proves access once, and again and again only while it is in
// doubt. In good health the callers' own calls are the check.
func (l *Link) watchAccess(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; failures++ {
		if !l.status.inDoubt() {
			failures = 0
			pause(ctx, l.status.expire(), l.reassess)
			continue
		}
		if l.check(ctx, readGroups) == nil && l.status.lacksIdentity() {
			nudge(l.reidentify)
			pause(ctx, identityPatience, l.identified)
		}
		l.status.started()
		if l.status.inDoubt() {
			pause(ctx, backoff(failures, urgentRetry), nil)
		}
	}
}

// watchIdentity asks who we are until AWS says. Nothing but the report depends on it.
func (l *Link) watchIdentity(ctx context.Context) {
	for failures, wait := 0, forever; pause(ctx, wait, l.reidentify); {
		if !l.status.lacksIdentity() || l.identify(ctx) == nil {
			failures, wait = 0, forever
		} else {
			failures, wait = failures+1, backoff(failures+2, time.Hour)
		}
		nudge(l.identified)
	}
}

// check tries an action with a request that changes nothing.
func (l *Link) check(ctx context.Context, action *Action) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	reply, err := l.Send(ctx, action.sample())
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, reply.Body) // so that the connection stays open
	return reply.Body.Close()
}

// identify asks AWS who the credentials belong to.
func (l *Link) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	reply, err := l.Send(ctx, whoAmI.sample())
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	var answer struct {
		ARN string `xml:"GetCallerIdentityResult>Arn"`
	}
	if err := xml.NewDecoder(io.LimitReader(reply.Body, maxErrorBody)).Decode(&answer); err != nil {
		return fmt.Errorf("read the caller's identity: %w", err)
	}
	l.status.recordIdentity(answer.ARN)
	return nil
}

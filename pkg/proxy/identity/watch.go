package identity

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	checkTimeout = 10 * time.Second
	// identityPatience is how long the first report waits to name the identity.
	// A private cluster that needs no STS may have no route to it.
	identityPatience = time.Second
)

// watchAccess proves access once, and again and again only while it is in
// doubt. In good health the callers' own calls are the check.
func (l *Link) watchAccess(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	for failures := 0; ; {
		if !l.status.inDoubt() {
			failures = 0
			if !pause(ctx, l.status.expire(), l.reassess) {
				return
			}
			continue
		}
		identified := make(chan struct{})
		if l.status.claimIdentityCheck() {
			asking.Go(func() {
				defer close(identified)
				_ = l.identify(ctx) // Send records the outcome
			})
		} else {
			close(identified)
		}
		_ = l.check(ctx, readGroups)
		if !pause(ctx, identityPatience, identified) {
			return
		}
		l.status.started()
		if l.status.inDoubt() && !pause(ctx, backoff(failures, urgentRetry), nil) {
			return
		}
		failures++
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
	var answer struct {
		ARN string `xml:"GetCallerIdentityResult>Arn"`
	}
	defer func() { l.status.recordIdentity(answer.ARN) }()
	reply, err := l.Send(ctx, whoAmI.sample())
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := xml.NewDecoder(io.LimitReader(reply.Body, maxErrorBody)).Decode(&answer); err != nil {
		return fmt.Errorf("read the caller's identity: %w", err)
	}
	return nil
}

package identity

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

// The SDK's credentials cache is not used: it has no timer, serves expired
// credentials after a failed refresh, and fails valid ones after a refused one.
const (
	fetchTimeout = 20 * time.Second
	// leastInterval spaces fetches however often AWS rejects what they bring.
	leastInterval = 250 * time.Millisecond
	// rereadInterval is how often credentials with no expiry are read again.
	rereadInterval = 5 * time.Minute
	// urgentRetry bounds the time to notice that a fault has been lifted.
	urgentRetry = 2 * time.Second
	calmRetry   = 30 * time.Second
)

// backoff doubles with each failure up to a limit, less a tenth at most so that
// replicas fall out of step.
func backoff(failures int, limit time.Duration) time.Duration {
	d := min(leastInterval<<min(failures, 16), limit)
	return d - rand.N(d/10+1)
}

func (l *Link) keepCredentials(ctx context.Context) {
	for failures := 0; ; {
		began := time.Now()
		credentials, problem := l.refresh(ctx)
		left := credentials.Expires.Sub(l.now())
		var wait time.Duration
		switch {
		case problem == nil && credentials.CanExpire:
			// Half of the lifetime is left in which to outlast an outage.
			failures, wait = 0, min(left/2, time.Hour)
		case problem == nil:
			failures, wait = 0, rereadInterval
		case credentials.CanExpire && left > 0:
			failures, wait = failures+1, min(backoff(failures, calmRetry), max(left/2, urgentRetry), left)
		case problem.Code == diagnosis.Throttled:
			failures, wait = failures+1, backoff(failures, 2*urgentRetry)
		default:
			failures, wait = failures+1, backoff(failures, urgentRetry)-time.Since(began)
		}
		if !pause(ctx, leastInterval, nil) || !pause(ctx, wait-leastInterval, l.renew) {
			return
		}
	}
}

// refresh makes one attempt. It returns the credentials now held, which after a
// failure are the old ones if they are still valid.
func (l *Link) refresh(ctx context.Context) (aws.Credentials, *diagnosis.Problem) {
	l.fetchBegan.Store(time.Now().UnixNano())
	defer l.fetchBegan.Store(0)
	attempt, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	fresh, err := l.fetch(attempt)
	if err == nil {
		err = l.checkExpiry(attempt, fresh)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.obstacle = nil
	if err == nil {
		l.credentials = fresh
	} else {
		l.obstacle = new(asProblem(err))
	}
	if !l.valid(l.credentials) {
		l.credentials = aws.Credentials{}
	}
	if ctx.Err() == nil {
		l.status.recordCredentials(l.source, l.credentials, l.obstacle)
	}
	close(l.fetched)
	l.fetched = make(chan struct{})
	nudge(l.reassess)
	nudge(l.reidentify)
	return l.credentials, l.obstacle
}

func (l *Link) checkExpiry(ctx context.Context, fresh aws.Credentials) error {
	if !l.valid(fresh) {
		// Our clock may be what is wrong. Even its refusal of an unsigned call tells AWS's time.
		if reply, err := l.exchange(ctx, readGroups.sample(), aws.Credentials{}); err == nil {
			_ = reply.Body.Close()
		}
	}
	if l.valid(fresh) {
		return nil
	}
	return diagnosis.Problem{
		Code:  diagnosis.CredentialsExpired,
		Cause: fmt.Sprintf("The %s source gave credentials that expired at %s.", l.source, fresh.Expires.UTC().Format(time.RFC3339)),
		Fix:   "Check the node's clock, and whatever renews the source's credentials.",
	}
}

func asProblem(err error) diagnosis.Problem {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.diagnosed()
	}
	if problem, ok := errors.AsType[diagnosis.Problem](err); ok {
		return problem
	}
	return diagnosis.Problem{
		Code:  diagnosis.BadConfig,
		Cause: "The credentials could not be read: " + quote(err.Error()),
		Fix:   "Correct the AWS settings of the awsproxy container; `awsproxy doctor` checks them.",
	}
}

func (l *Link) valid(c aws.Credentials) bool {
	return c.HasKeys() && (!c.CanExpire || l.now().Before(c.Expires))
}

// currentCredentials never returns expired credentials. With none at hand it
// waits for a fetch, unless the last one failed: callers then learn why at once.
func (l *Link) currentCredentials(ctx context.Context) (aws.Credentials, error) {
	for {
		l.mu.Lock()
		credentials, obstacle, fetched := l.credentials, l.obstacle, l.fetched
		l.mu.Unlock()
		switch {
		case l.valid(credentials):
			return credentials, nil
		case obstacle != nil:
			return aws.Credentials{}, &Failure{Problem: *obstacle}
		case credentials.HasKeys(): // they lapsed unnoticed, as when the clock jumps
			nudge(l.renew)
		}
		select {
		case <-fetched:
		case <-ctx.Done():
			return aws.Credentials{}, abandoned(false)
		}
	}
}

// distrust has credentials that AWS turned down fetched again. Expired ones are
// dropped; others stay in use, as AWS may take a moment to know new keys.
func (l *Link) distrust(rejected aws.Credentials, expired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.credentials != rejected {
		return
	}
	if expired {
		l.credentials = aws.Credentials{}
	}
	nudge(l.renew)
}

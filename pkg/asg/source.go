package asg

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	// How long an answer is used before AWS is asked again. A moment lets the groups that are read
	// together share one call.
	aMoment = 2 * time.Second
	aWhile  = 10 * time.Minute
	forever = 1000 * time.Hour

	// How long an action is left alone after it was denied, and after its service was out of reach.
	deniedRest     = 15 * time.Minute
	outOfReachRest = 5 * time.Minute

	// maxAnswers is four times AWS's default quota of groups.
	maxAnswers = 2000
)

// source is one kind of read that a Definition can do without. It shares calls among groups, keeps the
// last good answers, and leaves alone what was denied or out of reach.
type source[V any] struct {
	// action is the IAM action, and loss what goes wrong without it.
	action, loss string
	// perKey is true if IAM may allow the action for one key and deny it for another.
	perKey bool

	flights singleflight.Group
	mu      sync.Mutex
	answers *simplelru.LRU[string, answer[V]]
	rests   *simplelru.LRU[string, answer[*missing]] // the note, by key or under "" for all keys
}

type answer[V any] struct {
	value V
	until time.Time
}

// missing is the error for an answer that is not to be had for now, in the words of the note.
type missing struct {
	note string
	// general is true if the cause lies with a permission or a service, not with what was asked for.
	general bool
}

func (m *missing) Error() string { return m.note }

// unsaved is the error for an answer that offline input lacks. It names the command that gives the
// answer, or is empty if the lack is not worth a note.
type unsaved string

func (u unsaved) Error() string { return "the input lacks the output of `" + string(u) + "`" }

func newSource[V any](action, loss string) *source[V] {
	s := &source[V]{action: action, loss: loss}
	s.answers, _ = simplelru.NewLRU[string, answer[V]](maxAnswers, nil) // fails only for a size below one
	s.rests, _ = simplelru.NewLRU[string, answer[*missing]](maxAnswers, nil)
	return s
}

// get returns the answer for a key. Its error is either missing, or a failure that will pass and that
// must not be taken for the absence of an answer.
func (s *source[V]) get(c *Client, key string, keep time.Duration, read func() (V, error)) (V, error) {
	result, err, _ := s.flights.Do(key, func() (any, error) {
		last, known, rest := s.recall(key, c.now())
		if known && (rest != nil || c.now().Before(last.until)) {
			return last.value, nil
		}
		if rest != nil {
			return nil, rest
		}
		value, err := read()
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.answers.Add(key, answer[V]{value, c.now().Add(keep)})
			return value, nil
		}
		if lack, ok := errors.AsType[unsaved](err); ok && lack == "" {
			return nil, &missing{}
		} else if ok {
			return nil, &missing{note: lack.Error() + ", so " + s.loss}
		}
		failure := c.classify(err)
		if err = s.refused(key, failure, c.now()); known && failure.Class != model.Gone {
			return last.value, nil
		}
		return nil, err
	})
	value, _ := result.(V)
	return value, err
}

func (s *source[V]) recall(key string, now time.Time) (last answer[V], known bool, rest *missing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known = s.answers.Get(key)
	for _, scope := range []string{"", key} {
		if r, found := s.rests.Get(scope); found && now.Before(r.until) {
			rest = r.value
		}
	}
	return last, known, rest
}

// refused turns a lasting failure into a note, and returns any other as it is.
func (s *source[V]) refused(key string, f *model.Failure, now time.Time) error {
	var scope, note string
	rest := deniedRest
	switch {
	case denied(f):
		note = fmt.Sprintf("the optional permission %s is denied, so %s", s.action, s.loss)
		if s.perKey {
			scope = key
		}
	case outOfReach(f):
		rest, note = outOfReachRest, fmt.Sprintf("%s gets no answer (a private network needs an endpoint for the service), so %s", s.action, s.loss)
	case f.Class == model.Gone || f.Class == model.Rejected && f.Problem == nil:
		scope, rest, note = key, aMoment, fmt.Sprintf("%s failed, so %s; AWS says: %s", s.action, s.loss, f.Message)
	default:
		return f
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	lack := &missing{note: note, general: rest != aMoment}
	s.rests.Add(scope, answer[*missing]{lack, now.Add(rest)})
	return lack
}

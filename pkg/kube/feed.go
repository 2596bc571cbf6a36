package kube

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// reconnect is short throughout: nothing is removed while a watch is down, and what is bought may be wrong.
var reconnect = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second}

// reconsider is how often an API that is absent or forbidden is tried again.
var reconsider = wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.1, Steps: 10, Cap: time.Minute}

// refusalGrace is how long an API that has worked must be refused before that is believed. An API server
// that is starting refuses requests until it has loaded its roles.
const refusalGrace = 30 * time.Second

// feed turns one resource's list and watch into changes. It is the reflector's store, but keeps no
// more than a pointer to each record.
type feed[R model.Record[R]] struct {
	source[R]
	name string
	// without says what is lost if the resource cannot be read. It is empty if nothing can be done then.
	without string
	// served, if set, reports whether the server is new enough to have the resource. An older one is not
	// asked, since it would answer that access is forbidden rather than that there is nothing.
	served func(context.Context) bool
	send   func(control.Event)
	report func(feedState)

	// known is by a hash of the key. Should two keys collide, an unchanged record is merely sent again.
	mu    sync.Mutex
	known map[uint64]R
	seed  maphash.Seed
	// listed is true from a list until the reflector gives up its watch. off is true while the
	// cluster goes without the resource, and refusedSince is when the present run of refusals began.
	listed, everListed, off bool
	refusedSince            time.Time
}

// feedState is the state of one watch.
type feedState struct {
	current bool
	note    string
}

func (f *feed[R]) run(ctx context.Context) {
	f.seed = maphash.MakeSeed()
	calls := &cache.ListWatch{ListWithContextFunc: f.startList, WatchFuncWithContext: f.startWatch}
	reflector := cache.NewReflectorWithOptions(calls, &carrier[R]{}, f, cache.ReflectorOptions{
		Name: f.name, TypeDescription: f.name, Backoff: new(reconnect),
	})
	retry, recheck := reconnect, reconsider
	for ctx.Err() == nil {
		if f.tooOld(ctx) {
			f.goWithout("")
			sleep(ctx, versionEvery)
			continue
		}
		began := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if f.listed && time.Since(began) > reconnect.Cap {
			retry, recheck = reconnect, reconsider
		}
		f.listed = false
		if apierrors.IsForbidden(err) && f.tooOld(ctx) { // the version could not be read at first
			continue
		}
		pause := &retry
		if f.switchOff(err) {
			pause = &recheck
		} else {
			f.broken(err)
		}
		sleep(ctx, pause.Step())
	}
}

func (f *feed[R]) tooOld(ctx context.Context) bool {
	return f.served != nil && !f.everListed && !f.served(ctx)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// switchOff goes on without a resource that is absent or forbidden, where that is possible.
func (f *feed[R]) switchOff(err error) bool {
	if refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err); !refused || f.without == "" {
		f.refusedSince = time.Time{}
		return false
	}
	if f.refusedSince.IsZero() {
		f.refusedSince = time.Now()
	}
	if f.everListed && !f.off && time.Since(f.refusedSince) < refusalGrace {
		return false
	}
	note := fmt.Sprintf("%s may not be listed and watched (grant that in the ClusterRole), so %s", f.name, f.without)
	if apierrors.IsNotFound(err) {
		note = fmt.Sprintf("this API server does not serve %s, so %s", f.path, f.without)
	}
	f.goWithout(note)
	return true
}

func (f *feed[R]) goWithout(note string) {
	if !f.off {
		f.off = true
		f.remember(nil)
		f.emit(model.Relist[R]{Unavailable: true})
	}
	f.report(feedState{current: true, note: note})
}

func (f *feed[R]) broken(err error) {
	switch {
	case f.off: // nothing relies on it
	case apierrors.IsForbidden(err):
		f.report(feedState{note: f.name + " may not be listed and watched, and nothing can be scaled until that is granted in the ClusterRole"})
	case err == nil || apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
		f.report(feedState{})
	default:
		f.report(feedState{note: describeOutage(err)})
	}
}

func (f *feed[R]) startList(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return f.list(ctx, options, f.share)
}

func (f *feed[R]) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	w, err := f.watch(ctx, options)
	switch {
	case err == nil && f.listed:
		f.report(feedState{current: true})
	case err != nil && (f.listed || !answered(err)): // an answer to a first watch may only mean that lists cannot be streamed
		f.broken(err)
	}
	return w, err
}

func (f *feed[R]) emit(change model.Change) {
	f.send(control.ClusterChanged{Changes: []model.Change{change}})
}

func (f *feed[R]) slot(record R) uint64 { return maphash.Comparable(f.seed, record.ID()) }

// share returns the known record in place of an equal one, so that a relist does not hold a second
// copy of the cluster.
func (f *feed[R]) share(record R) R {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known, ok := f.known[f.slot(record)]; ok && model.Same(known, record) {
		return known
	}
	return record
}

func (f *feed[R]) remember(records []R) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known == nil || records == nil {
		f.known = make(map[uint64]R, len(records))
	}
	clear(f.known)
	for _, record := range records {
		f.known[f.slot(record)] = record
	}
}

// Transformer shrinks each object of a streamed list, all of which the reflector holds until the last.
func (f *feed[R]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return f.share(object.(*carrier[R]).record), nil }
}

// Replace takes records from a streamed list, and carriers from a paged one.
func (f *feed[R]) Replace(items []any, _ string) error {
	records := make([]R, len(items))
	for i, item := range items {
		if c, ok := item.(*carrier[R]); ok {
			item = c.record
		}
		records[i] = item.(R)
	}
	slices.SortFunc(records, func(a, b R) int { return a.ID().Compare(b.ID()) }) // the model's indexes then only append
	f.remember(records)
	f.emit(model.Relist[R]{Records: records})
	f.listed, f.everListed, f.off = true, true, false
	f.report(feedState{current: true})
	return nil
}

func (f *feed[R]) Add(object any) error { return f.Update(object) }

// Update drops what changes no record, which is most of what kubelets write.
func (f *feed[R]) Update(object any) error {
	record := object.(*carrier[R]).record
	if f.share(record) != record {
		return nil
	}
	f.mu.Lock()
	f.known[f.slot(record)] = record
	f.mu.Unlock()
	f.emit(model.Put[R]{Record: record})
	return nil
}

func (f *feed[R]) Delete(object any) error {
	record := object.(*carrier[R]).record
	f.mu.Lock()
	delete(f.known, f.slot(record))
	f.mu.Unlock()
	f.emit(model.Delete[R]{Key: record.ID()})
	return nil
}

func (f *feed[R]) Resync() error { return nil }

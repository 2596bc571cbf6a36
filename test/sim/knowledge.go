package sim

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// knowledge is what a replica has been told. The rules about fresh state are judged against it.
type knowledge struct {
	current, groupsFailing bool
	groups                 map[string]*groupKnowledge
	// noted is set once it has reported the absence of the optional permission.
	noted bool
}

type groupKnowledge struct {
	read   *model.Group
	readAt time.Duration
	// defined is set once it has been told what the group launches.
	defined bool
	// writing is the write in flight. doubtAt is when the last ended with no known outcome, until a read follows.
	writing control.Command
	doubtAt time.Duration
}

func newKnowledge() knowledge {
	return knowledge{groups: map[string]*groupKnowledge{}}
}

func (k *knowledge) of(group string) *groupKnowledge {
	if k.groups[group] == nil {
		k.groups[group] = &groupKnowledge{readAt: longAgo, doubtAt: longAgo}
	}
	return k.groups[group]
}

func (k *knowledge) learn(event control.Event) {
	if e, ok := event.(control.WatchesChanged); ok {
		k.current = e.Current
	}
}

func (k *knowledge) answered(r control.Result, now time.Duration) {
	if _, isRead := r.Command.(*control.ReadGroups); isRead {
		k.groupsFailing = r.Failure != nil
	}
	if c, ok := r.Command.(*control.ReadDefinition); ok && r.Failure == nil {
		k.of(c.Group.Name).defined = true
	}
	for _, read := range r.Groups {
		g := k.of(read.Name)
		g.read, g.readAt, g.doubtAt = read, now, longAgo
	}
	if name := groupWritten(r.Command); name != "" {
		g := k.of(name)
		if g.writing = nil; r.Failure != nil && r.Failure.Class == model.Unknown {
			g.doubtAt = now
		}
	}
}

// groupWritten is empty for a command that changes no group.
func groupWritten(command control.Command) string {
	switch c := command.(type) {
	case *control.SetDesired:
		return c.Group
	case *control.Terminate:
		return c.Group
	case *control.Protect:
		return c.Group
	}
	return ""
}

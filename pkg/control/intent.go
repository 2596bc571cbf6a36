package control

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// intentWait is the longest that a raise waits for its intent to be stored.
const intentWait = 250 * time.Millisecond

// intent is a raise whose outcome is not known yet. It is stored before the raise is sent. A leader that
// took over while AWS's reads still trailed would otherwise buy the same nodes again or, wanting fewer,
// lower desired capacity under instances that are already launching.
type intent struct {
	From int       `json:"from"`
	To   int       `json:"to"`
	Own  int       `json:"own"`
	At   time.Time `json:"at"`
}

// announce makes the raise the group's write, and leaves it to dispatch to send.
func (c *Controller) announce(g *group, i intent, succeeded func(string), failed func(*model.Failure)) {
	g.write = c.resizing(g, i.From, i.To, succeeded, failed)
	g.write.intent, g.write.unsent, g.write.saveNeeded = &i, true, c.memory.require()
	c.census.outdated = true
	c.dispatch(g)
}

// dispatch sends an announced raise once its intent is stored, or cannot be: growth must not depend on
// the status ConfigMap.
func (c *Controller) dispatch(g *group) {
	w, m := g.write, &c.memory
	if m.saved >= w.saveNeeded || m.state != memoryLoaded || m.retry.failing() || c.reached(w.intent.At.Add(intentWait)) {
		w.unsent = false
		c.send(g, &SetDesired{Group: g.name, Desired: w.intent.To}, w)
	}
}

// inherit treats the last leader's raise like one of our own whose reply was lost.
func (c *Controller) inherit(g *group, i *intent) {
	g.write = c.resizing(g, i.From, i.To, func(string) { g.Own += i.Own }, nil)
	g.write.intent, g.write.doubtUntil = i, i.At.Add(readLag)
}

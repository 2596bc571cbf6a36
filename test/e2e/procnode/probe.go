//go:build e2e && linux

package procnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Readiness is probed faster than any spec asks, only so that tests wait less.
const readinessPeriod = time.Second

type prober struct {
	last     time.Time
	failures int32 // in a row
}

// due reports whether period has passed since it last said so.
func (p *prober) due(period time.Duration) bool {
	if time.Since(p.last) < period {
		return false
	}
	p.last = time.Now()
	return true
}

func (p *prober) record(err error) {
	if p.failures++; err == nil {
		p.failures = 0
	}
}

func (c *container) probe(ctx context.Context) {
	if probe := c.spec.LivenessProbe; probe != nil && c.liveness.due(time.Duration(probe.PeriodSeconds)*time.Second) {
		c.liveness.record(c.check(ctx, "Liveness", probe))
		if c.liveness.failures >= probe.FailureThreshold {
			c.stop()
		}
	}
	if probe := c.spec.ReadinessProbe; probe != nil && c.readiness.due(readinessPeriod) {
		c.readiness.record(c.check(ctx, "Readiness", probe))
		c.status.Ready = c.readiness.failures == 0 || c.status.Ready && c.readiness.failures < probe.FailureThreshold
	}
}

// check runs a probe once, and reports a failure in the kubelet's words.
func (c *container) check(ctx context.Context, kind string, probe *corev1.Probe) error {
	limited, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	err := errors.New("unsupported kind of probe")
	switch {
	case probe.Exec != nil:
		err = c.execProbe(limited, probe.Exec.Command)
	case probe.HTTPGet != nil:
		err = httpProbe(limited, fmt.Sprintf("http://%s:%d%s", c.pod.ip(), probe.HTTPGet.Port.IntValue(), probe.HTTPGet.Path))
	}
	if err != nil {
		c.pod.warn(ctx, "Unhealthy", fmt.Sprintf("%s probe failed: %v", kind, err))
	}
	return err
}

func (c *container) execProbe(ctx context.Context, argv []string) error {
	var output bytes.Buffer
	command := c.command(ctx, argv)
	command.Stdout, command.Stderr = &output, &output
	if err := c.pod.inside(command.Run); err != nil {
		return fmt.Errorf("%s(%w)", &output, err)
	}
	return nil
}

func httpProbe(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("HTTP probe failed with statuscode: %d", response.StatusCode)
	}
	return nil
}

// warn records each message once as an event of the pod.
func (p *pod) warn(ctx context.Context, reason, message string) {
	if p.warned[message] {
		return
	}
	_, err := p.node.Client.CoreV1().Events(p.spec.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: p.spec.Name + "."},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.spec.Namespace, Name: p.spec.Name, UID: p.spec.UID},
		Source:         corev1.EventSource{Component: "kubelet", Host: p.node.Name},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	p.warned[message] = err == nil
}

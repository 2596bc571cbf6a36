//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

const (
	outriggerChart = "../../charts/outrigger"
	caShapedChart  = "testdata/cashaped"
	// patience is long enough for a loaded machine; nothing waits it out unless it fails.
	patience = 2 * time.Minute
)

// A release is one test's share of the cluster and of AWS: a Helm release, a
// namespace and an empty Auto Scaling group, all with the same name.
type release struct {
	*testing.T
	name   string
	values string // file
}

// newRelease prepares for an install under the given Pod Security level.
func newRelease(t *testing.T, name, level string) *release {
	t.Parallel()
	r := &release{T: t, name: name, values: filepath.Join(t.TempDir(), "values.yaml")}
	_, err := suite.client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": level}},
	}, metav1.CreateOptions{})
	r.check(err)
	r.check(suite.cloud.createGroup(t.Context(), name))

	var values strings.Builder
	r.check(template.Must(template.ParseFiles("testdata/values.yaml")).Execute(&values, map[string]string{
		"Name": name, "Region": region, "Node": suite.node, "AWS": suite.gateURL, "Role": "arn:aws:iam::" + account + ":role/" + name,
	}))
	r.check(os.WriteFile(r.values, []byte(values.String()), 0o600))
	t.Cleanup(r.explainFailure)
	return r
}

// fullname is the name that Cluster Autoscaler's chart gives a release's objects.
func (r *release) fullname() string { return r.name + "-aws-cluster-autoscaler" }

func (r *release) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// step names the part of a long test in which a failure happens.
func (r *release) step(name string, f func(r *release)) {
	if !r.Run(name, func(t *testing.T) { f(&release{T: t, name: r.name, values: r.values}) }) {
		r.FailNow()
	}
}

func (r *release) eventually(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *release) wantIn(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// command is helm or kubectl, in the release's namespace.
func (r *release) command(program string, args ...string) *exec.Cmd {
	return exec.Command(program, append([]string{"--namespace", r.name}, args...)...)
}

func (r *release) try(program string, args ...string) (string, error) {
	out, err := r.command(program, args...).CombinedOutput()
	return string(out), err
}

func (r *release) run(program string, args ...string) string {
	r.Helper()
	var complaints strings.Builder
	command := r.command(program, args...)
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil {
		r.Fatalf("%s: %v\n%s%s", command, err, out, &complaints)
	}
	return string(out)
}

// helm runs install, upgrade or template with the release's values.
func (r *release) helm(verb, chart string, args ...string) string {
	r.Helper()
	return r.run("helm", append([]string{verb, r.name, chart, "--values", r.values}, args...)...)
}

func (r *release) write(name, content string) string {
	file := filepath.Join(filepath.Dir(r.values), name)
	r.check(os.WriteFile(file, []byte(content), 0o600))
	return file
}

func (r *release) pods(selector string) []corev1.Pod {
	r.Helper()
	list, err := suite.client.CoreV1().Pods(r.name).List(r.Context(), metav1.ListOptions{LabelSelector: selector})
	r.check(err)
	return list.Items
}

// autoscalers waits until there are exactly count pods, all in the wanted state.
func (r *release) autoscalers(count int, state string, in func(corev1.Pod) bool) []corev1.Pod {
	r.Helper()
	var pods []corev1.Pod
	r.eventually(fmt.Sprintf("%d autoscaler pods are %s", count, state), func() bool {
		pods = r.pods("app.kubernetes.io/instance=" + r.name + ",app.kubernetes.io/name!=outrigger-test")
		return len(pods) == count && !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil || !in(p) })
	})
	return pods
}

func running(p corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning }

func ready(p corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// Whether a ready pod has the sidecar tells Outrigger from its predecessor.
func readyOutrigger(p corev1.Pod) bool   { return ready(p) && len(restarts(p)) == 2 }
func readyPredecessor(p corev1.Pod) bool { return ready(p) && len(restarts(p)) == 1 }

// restarts counts them by container, a native sidecar first.
func restarts(p corev1.Pod) []int32 {
	var counts []int32
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		counts = append(counts, status.RestartCount)
	}
	return counts
}

// curl fetches a path through `kubectl port-forward`, as the chart's notes tell users to.
func (r *release) curl(target, port, path string) (status int, body []byte, err error) {
	forward := r.command("kubectl", "port-forward", target, ":"+port)
	output, err := forward.StdoutPipe()
	r.check(err)
	r.check(forward.Start())
	defer func() {
		// It runs until killed, so neither result means anything.
		_ = forward.Process.Kill()
		_ = forward.Wait()
	}()
	var local string
	if _, err := fmt.Fscanf(bufio.NewReader(output), "Forwarding from %s", &local); err != nil {
		return 0, nil, err
	}
	response, err := (&http.Client{Timeout: patience}).Get("http://" + local + path)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

// credentials waits for the proxy's first checks, and returns its report.
func (r *release) credentials(target string) (report diagnosis.Report) {
	r.Helper()
	r.eventually("the proxy has checked its credentials", func() bool {
		report = diagnosis.Report{}
		_, body, err := r.curl(target, "8086", "/debug/credentials")
		return err == nil && json.Unmarshal(body, &report) == nil && !report.Starting
	})
	return report
}

func (r *release) leader() string {
	out, _ := r.try("kubectl", "get", "lease/cluster-autoscaler", "--ignore-not-found", "--output=jsonpath={.spec.holderIdentity}")
	return out
}

func (r *release) explainFailure() {
	if !r.Failed() {
		return
	}
	for _, args := range [][]string{
		{"get", "pods,nodes,events", "--output=wide"},
		{"logs", "--selector=app.kubernetes.io/instance=" + r.name, "--all-containers", "--prefix", "--tail=40"},
	} {
		out, _ := r.try("kubectl", args...)
		r.Logf("kubectl %s\n%s", args[0], out)
	}
}

//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
)

const (
	// account is moto's default, and the one LocalStack picks for an access key of that name.
	account      = "123456789012"
	region       = "us-east-1"
	zone         = region + "a"
	instanceType = "m5.large"
	groupLabel   = "e2e.test/group"
)

// A cloud is the emulated AWS account. Its instances appear as Nodes.
type cloud struct {
	groups   *autoscaling.Client
	ec2      *ec2.Client
	client   kubernetes.Interface
	kubelets *kubelet.Player

	mu      sync.Mutex
	groupOf map[string]string // by instance, ended ones included
	// terminated holds, by group and instance, what was wrong with ending it then, or nil.
	terminated map[string]map[string]error
}

func startCloud(ctx context.Context, emulator string, client kubernetes.Interface) (*cloud, error) {
	config := aws.Config{Region: region, BaseEndpoint: &emulator, Credentials: credentials.NewStaticCredentialsProvider(account, "test", "")}
	c := &cloud{
		groups: autoscaling.NewFromConfig(config), ec2: ec2.NewFromConfig(config), client: client, kubelets: kubelet.Play(client),
		groupOf: map[string]string{}, terminated: map[string]map[string]error{},
	}
	var last error
	if wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		last = c.syncNodes(ctx)
		return last == nil, nil
	}) != nil {
		return nil, fmt.Errorf("the emulator serves no Auto Scaling: %w", last)
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := c.syncNodes(ctx); err != nil {
			slog.Warn("listing instances", "error", err)
		}
	}, 500*time.Millisecond)
	return c, nil
}

func (c *cloud) syncNodes(ctx context.Context) error {
	described, err := c.groups.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	size, _ := catalog.BuiltinType(instanceType)
	gone := maps.Clone(c.groupOf)
	for _, group := range described.AutoScalingGroups {
		for _, instance := range group.Instances {
			id, name := *instance.InstanceId, *group.AutoScalingGroupName
			if delete(gone, id); c.groupOf[id] == "" {
				c.groupOf[id] = name
				c.kubelets.Register(kubelet.Machine{ID: id, Zone: zone, Type: size, Labels: map[string]string{groupLabel: name}})
			}
		}
	}
	for id := range gone {
		c.kubelets.Remove(id)
	}
	return nil
}

// createGroup makes an empty group, tagged for the cluster of the same name.
func (c *cloud) createGroup(ctx context.Context, name string) error {
	if _, err := c.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name,
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: new("ami-ff0fea8310f3"), InstanceType: instanceType},
	}); err != nil {
		return err
	}
	var tags []asgtypes.Tag
	for key, value := range map[string]string{"enabled": "true", name: "owned", "node-template/label/" + groupLabel: name} {
		tags = append(tags, asgtypes.Tag{Key: new("k8s.io/cluster-autoscaler/" + key), Value: &value, PropagateAtLaunch: new(false)})
	}
	_, err := c.groups.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, AvailabilityZones: []string{zone}, Tags: tags,
		MinSize: new(int32(0)), DesiredCapacity: new(int32(0)), MaxSize: new(int32(10)),
		LaunchTemplate: &asgtypes.LaunchTemplateSpecification{LaunchTemplateName: &name, Version: new("1")},
	})
	return err
}

func (c *cloud) desiredCapacity(ctx context.Context, name string) (int, error) {
	described, err := c.groups.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	if err != nil {
		return 0, err
	}
	return int(*described.AutoScalingGroups[0].DesiredCapacity), nil
}

func (c *cloud) noteTermination(instance string) {
	problem := c.checkDrained(context.Background(), instance)
	c.mu.Lock()
	defer c.mu.Unlock()
	group := c.groupOf[instance]
	if c.terminated[group] == nil {
		c.terminated[group] = map[string]error{}
	}
	c.terminated[group][instance] = errors.Join(c.terminated[group][instance], problem)
}

func (c *cloud) terminations(group string) map[string]error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.terminated[group])
}

func (c *cloud) checkDrained(ctx context.Context, name string) error {
	node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" }) {
		return errors.New("its node is not tainted")
	}
	// kind's DaemonSets, in kube-system, run everywhere.
	pods, err := c.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=kube-system,spec.nodeName=" + name})
	if err == nil && len(pods.Items) > 0 {
		return fmt.Errorf("its node still runs %s", pods.Items[0].Name)
	}
	return err
}

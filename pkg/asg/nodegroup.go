package asg

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
)

// refreshTrace is how long after its last activity a refresh that cannot be read counts as running.
const refreshTrace = 15 * time.Minute

var taintEffects = map[ekstypes.TaintEffect]corev1.TaintEffect{
	ekstypes.TaintEffectNoSchedule:       corev1.TaintEffectNoSchedule,
	ekstypes.TaintEffectNoExecute:        corev1.TaintEffectNoExecute,
	ekstypes.TaintEffectPreferNoSchedule: corev1.TaintEffectPreferNoSchedule,
}

// nodegroup is zero for a group that EKS does not manage.
type nodegroup struct {
	*model.Nodegroup
	types    []string
	updating bool
}

func (n nodegroup) spot() bool {
	return n.Nodegroup != nil && n.CapacityType == string(ekstypes.CapacityTypesSpot)
}

func (q *inquiry) nodegroup(ctx context.Context) (nodegroup, error) {
	cluster, name := q.group.Tags[nodetemplate.ClusterTag], q.group.Tags[nodetemplate.NodegroupTag]
	if cluster == "" || name == "" {
		return nodegroup{}, nil
	}
	n, err := q.nodegroups.get(ctx, q.Client, cluster+"/"+name, aMoment, func(ctx context.Context) (nodegroup, error) {
		out, err := q.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name})
		if err != nil {
			return nodegroup{}, err
		}
		if out.Nodegroup == nil {
			return nodegroup{}, notFound("managed node group " + name)
		}
		return compactNodegroup(name, out.Nodegroup), nil
	})
	return n, q.tolerate(err)
}

func compactNodegroup(name string, raw *ekstypes.Nodegroup) nodegroup {
	n := &model.Nodegroup{
		Name: name, ImageType: string(raw.AmiType), CapacityType: string(raw.CapacityType), Version: aws.ToString(raw.Version),
		DiskGiB: number(raw.DiskSize), Labels: raw.Labels, Tags: raw.Tags,
	}
	for _, t := range raw.Taints {
		if effect, known := taintEffects[t.Effect]; known {
			n.Taints = append(n.Taints, corev1.Taint{Key: aws.ToString(t.Key), Value: aws.ToString(t.Value), Effect: effect})
		}
	}
	return nodegroup{Nodegroup: n, types: raw.InstanceTypes, updating: raw.Status == ekstypes.NodegroupStatusUpdating}
}

// refreshing reports whether an instance refresh is running. Cluster Autoscaler's IAM policy does not
// allow that to be asked, but it does show the activities that a refresh causes.
func (q *inquiry) refreshing(ctx context.Context) (bool, error) {
	if len(q.group.Instances) == 0 {
		return false, nil
	}
	name := q.group.Name
	running, err := q.refreshes.get(ctx, q.Client, name, aMoment, func(ctx context.Context) (bool, error) {
		out, err := q.autoscaling.DescribeInstanceRefreshes(ctx, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &name, MaxRecords: aws.Int32(1)})
		return err == nil && slices.ContainsFunc(out.InstanceRefreshes, unfinished), err
	})
	if err == nil || q.tolerate(err) != nil {
		return running, err
	}
	running, err = q.refreshTraces.get(ctx, q.Client, name, aMoment, func(ctx context.Context) (bool, error) {
		out, err := q.autoscaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &name, MaxRecords: aws.Int32(20)})
		return err == nil && showsRefresh(out.Activities, q.now()), err
	})
	return running, q.tolerate(err)
}

func unfinished(refresh types.InstanceRefresh) bool {
	return slices.Contains([]types.InstanceRefreshStatus{
		types.InstanceRefreshStatusPending, types.InstanceRefreshStatusInProgress, types.InstanceRefreshStatusBaking,
		types.InstanceRefreshStatusCancelling, types.InstanceRefreshStatusRollbackInProgress,
	}, refresh.Status)
}

func showsRefresh(activities []types.Activity, now time.Time) bool {
	return slices.ContainsFunc(activities, func(a types.Activity) bool {
		recent := a.EndTime == nil || now.Sub(*a.EndTime) < refreshTrace
		return recent && strings.Contains(strings.ToLower(aws.ToString(a.Cause)), "instance refresh")
	})
}

package asg

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/smithy-go/middleware"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// SetDesired sets a group's desired capacity, whatever its cooldown.
func (c *Client) SetDesired(ctx context.Context, group string, desired int) (requestID string, _ *model.Failure) {
	return c.write(ctx, func(api *autoscaling.Client) (middleware.Metadata, error) {
		out, err := api.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
			AutoScalingGroupName: &group, DesiredCapacity: aws.Int32(int32(desired)), HonorCooldown: aws.Bool(false),
		})
		if err != nil {
			return middleware.Metadata{}, err
		}
		return out.ResultMetadata, nil
	})
}

// Terminate ends an instance, and lowers its group's desired capacity unless it is to be replaced.
func (c *Client) Terminate(ctx context.Context, instance string, replace bool) (requestID string, _ *model.Failure) {
	return c.write(ctx, func(api *autoscaling.Client) (middleware.Metadata, error) {
		out, err := api.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
			InstanceId: &instance, ShouldDecrementDesiredCapacity: aws.Bool(!replace),
		})
		if err != nil {
			return middleware.Metadata{}, err
		}
		return out.ResultMetadata, nil
	})
}

// Protect sets or lifts the scale-in protection of at most 50 instances.
func (c *Client) Protect(ctx context.Context, group string, instances []string, on bool) (requestID string, _ *model.Failure) {
	return c.write(ctx, func(api *autoscaling.Client) (middleware.Metadata, error) {
		out, err := api.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
			AutoScalingGroupName: &group, InstanceIds: instances, ProtectedFromScaleIn: &on,
		})
		if err != nil {
			return middleware.Metadata{}, err
		}
		return out.ResultMetadata, nil
	})
}

// write returns AWS's id for the request, also if AWS refused it.
func (c *Client) write(ctx context.Context, send func(*autoscaling.Client) (middleware.Metadata, error)) (requestID string, _ *model.Failure) {
	_, failure := call(ctx, c, func(s *session) (struct{}, error) {
		metadata, err := send(s.autoscaling)
		requestID, _ = awsmiddleware.GetRequestIDMetadata(metadata)
		if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
			requestID = reply.ServiceRequestID()
		}
		return struct{}{}, err
	})
	return requestID, failure
}

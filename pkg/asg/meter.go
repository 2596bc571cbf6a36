package asg

import (
	"context"
	"errors"
	"strings"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// The budget of reads, for each service. It is under half of what EC2 allows an account, which other
// programs share. Writes are never held back: there is one in flight for a group at most.
const (
	readsPerSecond = 10
	readBurst      = 100
	// optionalWait bounds a call that a Definition can do without. A private network drops the packets
	// for a service that has no endpoint in it.
	optionalWait = 4 * time.Second
)

var errOverBudget = errors.New("the budget of reads from AWS is used up for the moment")

// limits has a limiter for each service, by the SDK's id for it.
type limits map[string]*rate.Limiter

func newLimits() limits {
	l := limits{}
	for _, service := range []string{"Auto Scaling", "EC2", "EKS"} {
		l[service] = rate.NewLimiter(readsPerSecond, readBurst)
	}
	return l
}

// spends is false for writes, and for what the proxy answers from its catalogue.
func spends(operation string) bool {
	switch operation {
	case "DescribeInstanceTypes", "DescribeSpotPriceHistory", "GetProducts":
		return false
	}
	return strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "Get")
}

func optional(service, operation string) bool {
	return service != "Auto Scaling" || operation == "DescribeInstanceRefreshes"
}

// meter makes every call of an SDK client keep to the budget, and reports how it went.
func (c *Client) meter(stack *middleware.Stack) error {
	handle := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		service, operation := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
		if spends(operation) && c.limits[service].Wait(ctx) != nil {
			return middleware.InitializeOutput{}, middleware.Metadata{}, errOverBudget
		}
		if optional(service, operation) {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, optionalWait)
			defer cancel()
		}
		began := time.Now()
		out, metadata, err := next.HandleInitialize(ctx, in)
		if c.config.Observe != nil {
			status := "success"
			if err != nil {
				status = c.classify(err).Code
			}
			c.config.Observe(operation, status, time.Since(began))
		}
		return out, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Meter", handle), middleware.After)
}

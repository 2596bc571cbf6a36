package main

import (
	"github.com/spf13/cobra"

	"github.com/outrigger-autoscaler/outrigger/pkg/app"
	"github.com/outrigger-autoscaler/outrigger/pkg/report/inspect"
)

func snapshotCommand() *cobra.Command {
	var client inspect.Client
	c := &cobra.Command{
		Use:     "snapshot",
		Short:   "Print the planner's input, for `autoscaler plan` to replay",
		Example: "  kubectl -n kube-system exec deploy/cluster-autoscaler -- autoscaler snapshot > snapshot.json",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return client.Copy(c.Context(), c.OutOrStdout(), app.SnapshotPath)
		},
	}
	addressFlag(c, &client)
	return c
}

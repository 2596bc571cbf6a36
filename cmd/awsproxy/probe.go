package main

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"
)

const readinessURL = "http://127.0.0.1:8087/readyz"

func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "probe [URL]",
		Short: "Print whether the running proxy can reach AWS, and if not, why",
		Long: `probe gets a URL, by default ` + readinessURL + `, prints the answer, and
exits 1 unless it is 200 OK. As an exec readiness probe it puts the diagnosis
into the pod's events, which an HTTP probe would not.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			// The empty transport ignores HTTP_PROXY, which is meant for AWS.
			client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 3 * time.Second}
			reply, err := client.Get(append(args, readinessURL)[0])
			if err != nil {
				return failed{fmt.Errorf("no answer: %w", err)}
			}
			defer reply.Body.Close()
			if _, err := io.Copy(command.OutOrStdout(), reply.Body); err != nil || reply.StatusCode != http.StatusOK {
				return failed{err}
			}
			return nil
		},
	}
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity"
)

func doctorCommand() *cobra.Command {
	var options identity.Options
	var output string
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the region, credentials, network and permissions, changing nothing",
		Long: `doctor gets credentials as the proxy would and tries each read that Outrigger
makes. It prints what is wrong, the IAM statements that are missing and the trust
policy that the pod's token needs. Give it the flags that the proxy has.

Exit status: 0 if there is no problem (notes do not count), 1 if there is one,
2 for wrong usage.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if output != "table" && output != "json" {
				return fmt.Errorf("--output: %q is not table or json", output)
			}
			examination := identity.Examine(command.Context(), options)
			if output == "json" {
				printJSON(command.OutOrStdout(), examination)
			} else {
				printExamination(command.OutOrStdout(), examination)
			}
			if !examination.OK {
				return failed{}
			}
			return nil
		},
	}
	linkFlags(command, &options)
	command.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	return command
}

func printJSON[T identity.Examination | *identity.Policy](w io.Writer, value T) {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value)
}

func printExamination(w io.Writer, e identity.Examination) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHECK\tRESULT\tDETAIL")
	for _, step := range e.Steps {
		fmt.Fprintf(table, "%s\t%s\t%s\n", step.Name, step.Outcome, step.Detail)
	}
	_ = table.Flush()
	if e.Identity != "" {
		fmt.Fprintf(w, "\nIdentity: %s\n", e.Identity)
	}
	for _, note := range e.Notes {
		if e.MissingPolicy == nil || note.Code != diagnosis.AccessDenied { // the table and the policy say it better
			fmt.Fprintf(w, "\nNote (%s): %s\n  Fix: %s\n", note.Code, note.Cause, note.Fix)
		}
	}
	printPolicy(w, "Statements for the denied actions:", e.MissingPolicy)
	printPolicy(w, "Statements for the writes, which were not tried (they may be limited by tag conditions):", e.UntestedPolicy)
	printPolicy(w, "The trust policy that the role needs for this pod:", e.TrustPolicy)
	switch {
	case e.Problem != nil:
		fmt.Fprintf(w, "\nProblem (%s): %s\n  Fix: %s\n", e.Problem.Code, e.Problem.Cause, e.Problem.Fix)
	case e.OK:
		fmt.Fprintln(w, "\nNo problem found.")
	}
}

func printPolicy(w io.Writer, heading string, policy *identity.Policy) {
	if policy != nil {
		fmt.Fprintf(w, "\n%s\n", heading)
		printJSON(w, policy)
	}
}

// Command awsproxy holds a pod's AWS credentials and signs the autoscaler's calls with them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outrigger-autoscaler/outrigger/pkg/callerkey"
	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
	"github.com/outrigger-autoscaler/outrigger/pkg/proxy"
	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity"
	"github.com/outrigger-autoscaler/outrigger/pkg/version"
)

func main() {
	keepSmall()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// keepSmall trades a little collection work for memory. The live heap is about
// a megabyte, and the work is waiting, which needs no thread for each of a node's cores.
func keepSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	}
}

// failed is the error of a command that was used correctly. With a nil cause,
// the command has already said what is wrong.
type failed struct{ cause error }

func (f failed) Error() string { return fmt.Sprint(f.cause) }

// run returns the exit status: 0 for success, 1 for failure, 2 for wrong usage.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := serveCommand()
	root.AddCommand(doctorCommand(), probeCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	f, ran := errors.AsType[failed](err)
	if !ran {
		fmt.Fprintf(stderr, "awsproxy: %v\nSee '%s --help'.\n", err, command.CommandPath())
		return 2
	}
	if f.cause != nil {
		fmt.Fprintln(stderr, "awsproxy:", f.cause)
	}
	return 1
}

func serveCommand() *cobra.Command {
	var config proxy.Config
	var format, level string
	command := &cobra.Command{
		Use:   "awsproxy",
		Short: "Sign the autoscaler's AWS calls, and say what is wrong when they fail",
		Long: `awsproxy is an AWS endpoint on loopback. It holds the pod's credentials, forwards
the calls that autoscaling needs, and answers for instance types and prices even
when AWS does not. GET /debug/credentials tells how it is doing.

Credentials, endpoints, proxies and CAs come from the AWS SDK's usual settings.`,
		Version: version.String(), Args: cobra.NoArgs,
		SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	linkFlags(command, &config.Options)
	flags := command.Flags()
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:8086", "loopback `address` of the AWS endpoint and /debug/credentials")
	flags.StringVar(&config.HealthListen, "health-listen", ":8087", "`address` of /healthz, /readyz and /metrics")
	flags.StringVar(&config.CallerKeyFile, "caller-key-file", callerkey.DefaultPath, "`file` of the key that callers sign with; created if absent")
	flags.BoolVar(&config.ReadOnly, "read-only", false, "refuse every write")
	flags.StringVar(&format, "log-format", "text", "text or json")
	flags.StringVar(&level, "log-level", "info", "debug, info, warn or error")
	command.RunE = func(*cobra.Command, []string) error {
		log, err := newLogger(command.ErrOrStderr(), format, level)
		if err != nil {
			return err
		}
		server, err := proxy.Listen(config, log)
		if err == nil {
			err = server.Serve(command.Context())
		}
		if err != nil {
			return failed{err}
		}
		return nil
	}
	return command
}

// linkFlags adds the flags that the proxy and its doctor share.
func linkFlags(command *cobra.Command, options *identity.Options) {
	var sources []string
	flags := command.Flags()
	flags.StringSliceVar(&sources, "credentials-source", []string{"auto"}, "auto, or a `list` of the only sources to use: environment, irsa, shared-config, pod-identity, imds")
	flags.StringVar(&options.AssumeRole, "assume-role-arn", "", "`ARN` of a role to assume with the source's credentials")
	flags.StringVar(&options.ExternalID, "assume-role-external-id", "", "external `id` to present when assuming that role")
	flags.StringVar(&options.Region, "region", "", "AWS region (default from AWS_REGION, the profile, then instance metadata)")
	flags.StringVar(&options.CloudConfig, "cloud-config", "", "Cluster Autoscaler cloud-config `file` with [ServiceOverride] endpoints")
	command.PreRunE = func(*cobra.Command, []string) (err error) {
		if options.ExternalID != "" && options.AssumeRole == "" {
			return errors.New("--assume-role-external-id needs --assume-role-arn")
		}
		options.Sources, err = parseSources(sources)
		return err
	}
}

func parseSources(names []string) (sources []diagnosis.Source, err error) {
	if slices.Equal(names, []string{"auto"}) {
		return nil, nil
	}
	for _, name := range names {
		source := diagnosis.Source(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(identity.Sources, source) {
			return nil, fmt.Errorf("--credentials-source: %q is not one of %v; auto stands alone", name, identity.Sources)
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func newLogger(w io.Writer, format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, fmt.Errorf("--log-level: %q is not debug, info, warn or error", levelName)
	}
	switch options := (&slog.HandlerOptions{Level: level}); format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format: %q is not text or json", format)
}

// Command gentable refreshes the built-in table from an AWS account. It needs
// ec2:DescribeInstanceTypes and pricing:GetProducts, and finds credentials as
// awsproxy does. From the root of the repository:
//
//	AWS_REGION=us-east-1 go run ./pkg/proxy/gentable [REGION...]
//
// Instance types come from AWS_REGION and are added to those in the table.
// Prices are replaced for the named regions, by default all that the table has
// and the account's partition serves.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/catalog/fetch"
	"github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity"
)

func main() {
	dir := flag.String("table", "pkg/catalog/table", "directory of the table")
	flag.Parse()
	if err := refresh(context.Background(), *dir, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "gentable:", err)
		os.Exit(1)
	}
}

// refresh writes nothing until everything has been read.
func refresh(ctx context.Context, dir string, regions []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	link := identity.NewLink(identity.Options{}, slog.New(slog.DiscardHandler))
	go link.Run(ctx)
	home, err := link.Region(ctx)
	if err != nil {
		return err
	}
	if len(regions) == 0 {
		if regions, err = listedRegions(dir, home); err != nil {
			return err
		}
	}
	files := map[string][]byte{}
	if files["instance-types.csv"], err = typeTable(ctx, link); err != nil {
		return err
	}
	for _, region := range regions {
		if files["prices/"+region+".csv"], err = priceTable(ctx, link, region); err != nil {
			return err
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// listedRegions leaves out China from elsewhere, and the rest from China.
func listedRegions(dir, home string) (regions []string, err error) {
	files, err := os.ReadDir(filepath.Join(dir, "prices"))
	for _, file := range files {
		if region := strings.TrimSuffix(file.Name(), ".csv"); catalog.Currency(region) == catalog.Currency(home) {
			regions = append(regions, region)
		}
	}
	return regions, err
}

func typeTable(ctx context.Context, link *identity.Link) ([]byte, error) {
	offered, _, err := fetch.InstanceTypes(ctx, link.EC2())
	if err != nil {
		return nil, err
	}
	types := map[string]catalog.InstanceType{}
	for t := range catalog.BuiltinTypes() {
		types[t.Name] = t
	}
	maps.Copy(types, offered)
	var table bytes.Buffer
	err = catalog.WriteTypeTable(&table, types, time.Now())
	return table.Bytes(), err
}

func priceTable(ctx context.Context, link *identity.Link, region string) ([]byte, error) {
	prices, err := fetch.OnDemandPrices(ctx, link.Pricing(), region)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", region, err)
	}
	if len(prices) == 0 {
		return nil, fmt.Errorf("AWS lists no prices for %q; check its spelling and partition", region)
	}
	var table bytes.Buffer
	err = catalog.WritePriceTable(&table, prices)
	return table.Bytes(), err
}

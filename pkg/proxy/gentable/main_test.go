package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

func TestRefreshWritesAllOrNothing(t *testing.T) {
	cloud := fakeaws.New(fakeaws.Options{})
	defer cloud.Close()
	cloud.SetRole("admin", fakeaws.Everything)
	cloud.AddInstanceType(catalog.InstanceType{Name: "m99.large", VCPU: 2, MemoryMiB: 8192, Architecture: "arm64"})
	cloud.SetPrice("m99.large", 0.125)
	keys := cloud.StaticCredentials("admin")
	for _, setting := range append(cloud.Env(), "AWS_REGION=us-east-1", "AWS_PROFILE=", "AWS_SESSION_TOKEN=",
		"AWS_ACCESS_KEY_ID="+keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+keys.SecretAccessKey) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	dir := t.TempDir()
	_ = os.Mkdir(filepath.Join(dir, "prices"), 0o700)
	for _, region := range []string{"us-east-1", "cn-north-1"} {
		_ = os.WriteFile(filepath.Join(dir, "prices", region+".csv"), []byte("old"), 0o600)
	}
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}

	if err := refresh(t.Context(), dir, []string{"us-east-1", "us-eest-2"}); err == nil || read("prices/us-east-1.csv") != "old" {
		t.Fatalf("a misspelled region gave %v, or a file was changed", err)
	}
	if err := refresh(t.Context(), dir, nil); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"instance-types.csv": "\nm99.large,2,8192,arm64,", "prices/us-east-1.csv": "\nm99.large,0.125,USD,20", "prices/cn-north-1.csv": "old",
	} {
		if !strings.Contains(read(name), want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
}

package main

import (
	"archive/tar"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newBuild lays out a checkout whose programs have the given content.
func newBuild(t *testing.T, content func(platform, program string) []byte, platforms ...string) build {
	b := build{source: t.TempDir(), binaries: t.TempDir(), platforms: platforms, version: "1.2.3", registry: "localhost/outrigger", tag: "1.2.3"}
	for _, file := range []string{"LICENSE", "NOTICE"} {
		check(t, os.WriteFile(filepath.Join(b.source, file), []byte(file), 0o600))
	}
	for _, platform := range platforms {
		check(t, os.Mkdir(filepath.Join(b.binaries, platform), 0o700))
		for _, program := range programs {
			check(t, os.WriteFile(b.binary(platform, program), content(platform, program), 0o600))
		}
	}
	return b
}

func labelled(platform, program string) []byte { return []byte(program + " for " + platform) }

// thisTest is a real Go binary, with modules recorded in it.
func thisTest(string, string) []byte { return must(os.ReadFile(must(os.Executable()))) }

// files maps each path in an image to its content or its link's target.
func files(t *testing.T, image v1.Image) map[string]string {
	found := map[string]string{}
	archive := tar.NewReader(mutate.Extract(image))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		check(t, err)
		if header.Typeflag != tar.TypeDir {
			found[header.Name] = header.Linkname + string(must(io.ReadAll(archive)))
		}
	}
}

func TestImageHoldsOnlyTheProgramAndRunsAsNonRoot(t *testing.T) {
	out := t.TempDir()
	check(t, newBuild(t, labelled, "linux_arm64").save(out))
	image := must(tarball.ImageFromPath(filepath.Join(out, "autoscaler-image_linux_arm64.tar"), nil))

	config := must(image.ConfigFile())
	if config.Config.User != "65532:65532" || config.Architecture != "arm64" || config.Config.WorkingDir != "/" {
		t.Errorf("config = %+v", config)
	}
	found := files(t, image)
	want := []string{"cluster-autoscaler", "etc/ssl/certs/ca-certificates.crt", "licenses/LICENSE", "licenses/NOTICE", "usr/local/bin/autoscaler"}
	if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, want) {
		t.Errorf("files = %q, want %q", got, want)
	}
	if got := found[found["cluster-autoscaler"]]; got != "autoscaler for linux_arm64" {
		t.Errorf("./cluster-autoscaler leads to %q", got)
	}
}

func TestRootsIncludeAmazons(t *testing.T) {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(trustedRoots())
	//nolint:staticcheck // Subjects is deprecated only for the system pool.
	if !slices.ContainsFunc(pool.Subjects(), func(s []byte) bool { return strings.Contains(string(s), "Amazon Root CA 1") }) {
		t.Error("Amazon Root CA 1 is not trusted")
	}
}

func TestPushedDigestsSelectEachPlatformsProgram(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	b, out := newBuild(t, labelled, "linux_amd64", "linux_arm64"), t.TempDir()
	b.registry = server.Listener.Addr().String() + "/team"
	check(t, b.push(out))

	var host, tag, core, proxy string
	must(fmt.Sscanf(string(must(os.ReadFile(filepath.Join(out, "images.yaml")))), pinnedValues, &host, &tag, &core, &proxy))
	for program, digest := range map[string]string{"autoscaler": core, "awsproxy": proxy} {
		for _, platform := range b.platforms {
			reference := must(name.ParseReference(host + "/" + program + "@" + digest))
			image := must(remote.Image(reference, remote.WithPlatform(*parsePlatform(platform))))
			check(t, validate.Image(image))
			if got, want := files(t, image)["usr/local/bin/"+program], string(labelled(platform, program)); got != want {
				t.Errorf("%s holds %q, want %q", reference, got, want)
			}
		}
	}
}

func TestMalformedRegistryIsNamed(t *testing.T) {
	for _, registry := range []string{"", "https://registry.example.com", "registry.example.com/Upper Case"} {
		_, err := build{registry: registry, tag: "1"}.imageName("awsproxy")
		if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", registry)) {
			t.Errorf("registry %q: error = %v", registry, err)
		}
	}
}

func TestReleaseIsReproducibleAndFullySummed(t *testing.T) {
	release := func() (dir, sums string) {
		b, out := newBuild(t, thisTest, "linux_amd64"), t.TempDir()
		check(t, b.save(out))
		check(t, b.bundle(out))
		return out, string(must(os.ReadFile(filepath.Join(out, checksumFile))))
	}
	out, sums := release()
	if _, again := release(); again != sums {
		t.Errorf("two builds differ:\n%s\n%s", sums, again)
	}
	for _, file := range []string{"outrigger_1.2.3_linux_amd64.tar.gz", "outrigger_1.2.3_linux_amd64.cdx.json", "awsproxy-image_linux_amd64.tar"} {
		line := fmt.Sprintf("%x  %s\n", sha256.Sum256(must(os.ReadFile(filepath.Join(out, file)))), file)
		if !strings.Contains(sums, line) {
			t.Errorf("checksums lack %q", line)
		}
	}
}

func TestBillOfMaterialsListsLinkedModules(t *testing.T) {
	var bom cdx.BOM
	check(t, json.Unmarshal(must(newBuild(t, thisTest, "linux_amd64").billOfMaterials("linux_amd64", "outrigger")), &bom))
	for _, want := range []string{"awsproxy", "pkg:golang/stdlib@v1.", "pkg:golang/github.com/google/go-containerregistry@v0."} {
		if !slices.ContainsFunc(*bom.Components, func(c cdx.Component) bool { return strings.HasPrefix(c.BOMRef, want) }) {
			t.Errorf("no component %s", want)
		}
	}
}

package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	roots "golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	binDir = "/usr/local/bin"
	// Numeric, because the kubelet cannot check runAsNonRoot against a name.
	imageUser = "65532:65532"
)

// pinnedValues are the chart values that select exactly the pushed images.
// The empty repository undoes a Cluster Autoscaler image in earlier values.
const pinnedValues = `image:
  registry: %q
  repository: ""
  tag: %q
  digest: %s
awsproxy:
  image:
    digest: %s
`

// push uploads one multi-platform image per program, with the credentials that
// `docker login` or a credential helper would use, and writes images.yaml.
func (b build) push(out string) error {
	digests := map[string]v1.Hash{}
	for _, program := range programs {
		tag, err := b.imageName(program)
		if err != nil {
			return err
		}
		index, err := b.index(program)
		if err != nil {
			return err
		}
		if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s (check that the repository exists and that you are logged in): %w", tag, err)
		}
		if digests[program], err = index.Digest(); err != nil {
			return err
		}
		fmt.Printf("%s@%s\n", tag, digests[program])
	}
	values := fmt.Appendf(nil, pinnedValues, b.registry, b.tag, digests["autoscaler"], digests["awsproxy"])
	return os.WriteFile(filepath.Join(out, "images.yaml"), values, 0o644)
}

// save writes each image as a tarball that Docker, containerd and kind can load.
func (b build) save(out string) error {
	for _, program := range programs {
		tag, err := b.imageName(program)
		if err != nil {
			return err
		}
		for _, platform := range b.platforms {
			image, err := b.image(platform, program)
			if err != nil {
				return err
			}
			file := filepath.Join(out, fmt.Sprintf("%s-image_%s.tar", program, platform))
			if err := tarball.WriteToFile(file, tag, image); err != nil {
				return err
			}
			fmt.Printf("%s\t%s\n", file, tag)
		}
	}
	return nil
}

func (b build) imageName(program string) (name.Tag, error) {
	tag, err := name.NewTag(b.registry + "/" + program + ":" + b.tag)
	if err != nil || b.registry == "" || strings.Contains(b.registry, "://") {
		return tag, fmt.Errorf("registry %q and tag %q make no image name: write them like registry.example.com/outrigger and 0.1.0", b.registry, b.tag)
	}
	return tag, nil
}

func (b build) index(program string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, platform := range b.platforms {
		image, err := b.image(platform, program)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: parsePlatform(platform)}})
	}
	return index, nil
}

func parsePlatform(platform string) *v1.Platform {
	system, arch, _ := strings.Cut(platform, "_")
	return &v1.Platform{OS: system, Architecture: arch}
}

// image has no base: one layer holds the static program and the little it reads.
func (b build) image(platform, program string) (v1.Image, error) {
	layer, err := b.layer(platform, program)
	if err != nil {
		return nil, err
	}
	target := parsePlatform(platform)
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           target.OS,
		Architecture: target.Architecture,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{path.Join(binDir, program)},
			Env:        []string{"PATH=" + binDir},
			User:       imageUser,
			WorkingDir: "/",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "Outrigger " + program,
				"org.opencontainers.image.version":  b.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}, CreatedBy: "make image"}})
}

func (b build) layer(platform, program string) (v1.Layer, error) {
	installed := path.Join(binDir, program)
	binary, err := readEntry(b.binary(platform, program), installed[1:], 0o755)
	if err != nil {
		return nil, err
	}
	entries, err := b.licences("licenses")
	if err != nil {
		return nil, err
	}
	entries = append(entries, binary, entry{path: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: trustedRoots()})
	if program == "autoscaler" {
		// Cluster Autoscaler's manifests run ./cluster-autoscaler from /.
		entries = append(entries, entry{path: "cluster-autoscaler", mode: 0o777, link: installed[1:]})
	}
	packed, err := tarGzip(entries)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}

// trustedRoots is Mozilla's list as pinned in go.mod, not the build host's.
// A PEM file cannot say "trusted only until", so such roots are left out.
func trustedRoots() []byte {
	var certificates []byte
	for root := range roots.Roots() {
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}

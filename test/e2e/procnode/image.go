//go:build e2e && linux

package procnode

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// An image is an unpacked file system with the defaults of its configuration.
type image struct {
	root   string
	Config struct {
		Entrypoint []string
		Env        []string
		WorkingDir string
		User       string
	}
}

// load unpacks a tarball in the format of `docker save`.
func (n *Node) load(tarball string) error {
	dir := filepath.Join(n.Dir, "images", filepath.Base(tarball))
	unpacked := image{root: filepath.Join(dir, "root")}
	if err := os.MkdirAll(unpacked.root, 0o755); err != nil {
		return err
	}
	if err := shell("tar", "-xf", tarball, "-C", dir); err != nil {
		return err
	}
	var manifest [1]struct {
		Config           string
		RepoTags, Layers []string
	}
	if err := readJSON(filepath.Join(dir, "manifest.json"), &manifest); err != nil {
		return err
	}
	if err := readJSON(filepath.Join(dir, manifest[0].Config), &unpacked); err != nil {
		return err
	}
	for _, layer := range manifest[0].Layers {
		if err := shell("tar", "-xpf", filepath.Join(dir, layer), "-C", unpacked.root); err != nil {
			return err
		}
	}
	for _, name := range manifest[0].RepoTags {
		n.images[name] = unpacked
	}
	return nil
}

func (n *Node) image(name string) (image, error) {
	if !strings.Contains(path.Base(name), ":") {
		name += ":latest"
	}
	found, ok := n.images[name]
	if !ok {
		return found, fmt.Errorf("image %s is not loaded", name)
	}
	return found, nil
}

func readJSON[T any](file string, into *T) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, into)
}

func shell(argv ...string) error {
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, out)
	}
	return nil
}

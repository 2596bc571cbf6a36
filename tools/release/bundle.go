package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
)

const checksumFile = "checksums.txt"

// bundle adds an archive and a bill of materials for each platform to out, and
// then sums everything there.
func (b build) bundle(out string) error {
	for _, platform := range b.platforms {
		base := fmt.Sprintf("outrigger_%s_%s", b.version, platform)
		for suffix, render := range map[string]func(platform, name string) ([]byte, error){
			".tar.gz":   b.archive,
			".cdx.json": b.billOfMaterials,
		} {
			content, err := render(platform, base)
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(out, base+suffix), content, 0o644); err != nil {
				return err
			}
		}
	}
	return writeChecksums(out)
}

func (b build) archive(platform, dir string) ([]byte, error) {
	entries, err := b.licences(dir)
	if err != nil {
		return nil, err
	}
	for _, program := range programs {
		binary, err := readEntry(b.binary(platform, program), path.Join(dir, program), 0o755)
		if err != nil {
			return nil, err
		}
		entries = append(entries, binary)
	}
	return tarGzip(entries)
}

// writeChecksums uses the format that `sha256sum --check` reads.
func writeChecksums(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var sums []byte
	for _, file := range files {
		if file.Name() == checksumFile {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), file.Name())
	}
	return os.WriteFile(filepath.Join(dir, checksumFile), sums, 0o644)
}

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path"
	"path/filepath"
	"time"
)

// epoch stands in for every time stamp, so that output depends on content alone.
var epoch = time.Unix(0, 0).UTC()

// An entry is a file in an archive or, if link is set, a symbolic link.
type entry struct {
	path    string
	mode    int64
	content []byte
	link    string
}

func readEntry(file, as string, mode int64) (entry, error) {
	content, err := os.ReadFile(file)
	return entry{path: as, mode: mode, content: content}, err
}

// licences returns the files that must travel with every copy, placed in dir.
func (b build) licences(dir string) ([]entry, error) {
	licence, licenceErr := readEntry(filepath.Join(b.source, "LICENSE"), path.Join(dir, "LICENSE"), 0o644)
	notice, noticeErr := readEntry(filepath.Join(b.source, "NOTICE"), path.Join(dir, "NOTICE"), 0o644)
	return []entry{licence, notice}, errors.Join(licenceErr, noticeErr)
}

// tarGzip packs entries in order, each after the directories that hold it.
func tarGzip(entries []entry) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := archiveWriter{Writer: tar.NewWriter(compressor), directories: map[string]bool{".": true}}
	for _, e := range entries {
		if err := archive.add(e); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

type archiveWriter struct {
	*tar.Writer
	directories map[string]bool // those already written
}

func (w archiveWriter) add(e entry) error {
	if err := w.addDirectory(path.Dir(e.path)); err != nil {
		return err
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: e.path, Mode: e.mode, Size: int64(len(e.content)), ModTime: epoch}
	if e.link != "" {
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.link
	}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err := w.Write(e.content)
	return err
}

func (w archiveWriter) addDirectory(dir string) error {
	if w.directories[dir] {
		return nil
	}
	if err := w.addDirectory(path.Dir(dir)); err != nil {
		return err
	}
	w.directories[dir] = true
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755, ModTime: epoch})
}

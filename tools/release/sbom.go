package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// billOfMaterials lists, as CycloneDX, the modules that the linker recorded in
// each program, so it describes the binaries and not go.mod.
func (b build) billOfMaterials(platform, name string) ([]byte, error) {
	components := map[string]cdx.Component{}
	dependencies := []cdx.Dependency{{Ref: name, Dependencies: &programs}}
	for _, program := range programs {
		application, modules, err := b.describe(platform, program)
		if err != nil {
			return nil, err
		}
		components[program] = application
		var uses []string
		for _, module := range modules {
			component := library(module)
			components[component.BOMRef] = component
			uses = append(uses, component.BOMRef)
		}
		dependencies = append(dependencies, cdx.Dependency{Ref: program, Dependencies: &uses})
	}
	sorted := slices.SortedFunc(maps.Values(components), func(a, b cdx.Component) int { return strings.Compare(a.BOMRef, b.BOMRef) })

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Component: &cdx.Component{BOMRef: name, Type: cdx.ComponentTypeApplication, Name: "outrigger", Version: b.version}}
	bom.Components, bom.Dependencies = &sorted, &dependencies
	var encoded bytes.Buffer
	err := cdx.NewBOMEncoder(&encoded, cdx.BOMFileFormatJSON).SetPretty(true).Encode(bom)
	return encoded.Bytes(), err
}

// describe returns a program and its modules, the standard library included:
// that is where scanners find most of a Go program's vulnerabilities.
func (b build) describe(platform, program string) (cdx.Component, []*debug.Module, error) {
	binary, err := os.ReadFile(b.binary(platform, program))
	if err != nil {
		return cdx.Component{}, nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return cdx.Component{}, nil, fmt.Errorf("reading the modules of %s: %w", b.binary(platform, program), err)
	}
	application := cdx.Component{
		BOMRef: program, Type: cdx.ComponentTypeApplication, Name: program, Version: b.version,
		Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(binary))}},
	}
	standard := &debug.Module{Path: "stdlib", Version: "v" + strings.TrimPrefix(info.GoVersion, "go")}
	return application, append(info.Deps, standard), nil
}

func library(module *debug.Module) cdx.Component {
	url := "pkg:golang/" + module.Path + "@" + strings.ReplaceAll(module.Version, "+", "%2B")
	return cdx.Component{BOMRef: url, Type: cdx.ComponentTypeLibrary, Name: module.Path, Version: module.Version, PackageURL: url}
}

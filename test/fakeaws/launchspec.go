package fakeaws

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
)

// LaunchSpec is a launch configuration, or one version of a launch template.
type LaunchSpec struct {
	InstanceType string
	Requirements *Requirements // in place of InstanceType; templates only
	Image        string        // default: the stock image for the type's architecture
	RootGiB      int           // default: the image's
	Spot         bool
	UserData     string
}

// TemplateRef names a version of a launch template: a number, $Latest, or
// $Default, which is also what an empty one means. The default is version 1.
type TemplateRef struct{ Name, Version string }

type launchTemplate struct {
	id, name string
	versions []LaunchSpec
}

// number returns the version that a name stands for, or zero.
func (t *launchTemplate) number(version string) int {
	switch version {
	case "", "$Default":
		return 1
	case "$Latest":
		return len(t.versions)
	}
	if n, _ := strconv.Atoi(version); n > 0 && n <= len(t.versions) {
		return n
	}
	return 0
}

// AddTemplateVersion adds a version to a launch template, creating it if need be.
func (c *Cloud) AddTemplateVersion(name string, spec LaunchSpec) TemplateRef {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addTemplateVersion(name, spec)
}

func (c *Cloud) addTemplateVersion(name string, spec LaunchSpec) TemplateRef {
	if c.templates[name] == nil {
		c.templates[name] = &launchTemplate{id: c.newID("lt"), name: name}
	}
	t := c.templates[name]
	t.versions = append(t.versions, spec.withImage())
	return TemplateRef{name, strconv.Itoa(len(t.versions))}
}

// AddLaunchConfiguration creates a launch configuration.
func (c *Cloud) AddLaunchConfiguration(name string, spec LaunchSpec) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.configurations[name] = spec.withImage()
}

func (s LaunchSpec) withImage() LaunchSpec {
	if s.Image == "" {
		s.Image = stockImageFor(s.InstanceType)
	}
	return s
}

func (s LaunchSpec) encodedUserData() string {
	return base64.StdEncoding.EncodeToString([]byte(s.UserData))
}

func (c *Cloud) resolve(ref TemplateRef) (LaunchSpec, TemplateRef) {
	t := mustFind(c.templates, "launch template", ref.Name)
	n := t.number(ref.Version)
	return t.versions[n-1], TemplateRef{t.name, strconv.Itoa(n)}
}

func (c *Cloud) rootDevice(s LaunchSpec) string {
	return cmp.Or(c.images[s.Image].RootDevice, stockRootDevice)
}

type launchConfigurationXML struct {
	Name         string `xml:"LaunchConfigurationName"`
	Image        string `xml:"ImageId"`
	InstanceType string
	SpotPrice    string `xml:",omitempty"`
	UserData     string
	Devices      []configurationDeviceXML `xml:"BlockDeviceMappings>member"`
}

type configurationDeviceXML struct {
	DeviceName string
	GiB        int `xml:"Ebs>VolumeSize"`
}

func (c *Cloud) describeLaunchConfigurations(r *request) (any, error) {
	wanted := r.params.list("LaunchConfigurationNames.member")
	if len(wanted) > 50 {
		return nil, invalid("The number of launch configuration names that may be passed in is limited to 50")
	}
	var matching []launchConfigurationXML
	for _, name := range slices.Sorted(maps.Keys(c.configurations)) {
		if len(wanted) > 0 && !slices.Contains(wanted, name) {
			continue
		}
		s := c.configurations[name]
		x := launchConfigurationXML{Name: name, Image: s.Image, InstanceType: s.InstanceType, UserData: s.encodedUserData()}
		if s.Spot {
			x.SpotPrice = "1.00"
		}
		if s.RootGiB > 0 {
			x.Devices = []configurationDeviceXML{{c.rootDevice(s), s.RootGiB}}
		}
		matching = append(matching, x)
	}
	configurations, next, err := page(c, r.params, paging{"MaxRecords", 50, 100}, matching)
	return struct {
		Configurations []launchConfigurationXML `xml:"LaunchConfigurations>member"`
		NextToken      string                   `xml:",omitempty"`
	}{configurations, next}, err
}

type templateVersionXML struct {
	ID           string           `xml:"launchTemplateId"`
	Name         string           `xml:"launchTemplateName"`
	Number       int              `xml:"versionNumber"`
	Default      bool             `xml:"defaultVersion"`
	Image        string           `xml:"launchTemplateData>imageId"`
	InstanceType string           `xml:"launchTemplateData>instanceType,omitempty"`
	UserData     string           `xml:"launchTemplateData>userData,omitempty"`
	Market       *marketXML       `xml:"launchTemplateData>instanceMarketOptions"`
	Requirements *requirementsEC2 `xml:"launchTemplateData>instanceRequirements"`
	Devices      []deviceXML      `xml:"launchTemplateData>blockDeviceMappingSet>item"`
}

type marketXML struct {
	Type string `xml:"marketType"`
}

type deviceXML struct {
	Name string `xml:"deviceName"`
	GiB  int    `xml:"ebs>volumeSize"`
}

func (c *Cloud) describeTemplateVersions(r *request) (any, error) {
	t, err := c.namedTemplate(r.params["LaunchTemplateId"], r.params["LaunchTemplateName"])
	if err != nil {
		return nil, err
	}
	wanted := r.params.list("LaunchTemplateVersion")
	if len(wanted) == 0 {
		for n := range t.versions {
			wanted = append(wanted, strconv.Itoa(len(t.versions)-n))
		}
	}
	var matching []templateVersionXML
	for _, version := range wanted {
		n := t.number(version)
		if n == 0 {
			return nil, badRequest("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s", version)
		}
		matching = append(matching, c.templateVersionXML(t, n))
	}
	versions, next, err := page(c, r.params, paging{"MaxResults", 200, 200}, matching)
	return struct {
		Versions  []templateVersionXML `xml:"launchTemplateVersionSet>item"`
		NextToken string               `xml:"nextToken,omitempty"`
	}{versions, next}, err
}

func (c *Cloud) namedTemplate(id, name string) (*launchTemplate, error) {
	if (id == "") == (name == "") {
		return nil, badRequest("InvalidParameterCombination", "Either provide the launch template ID or the launch template name.")
	}
	for _, t := range c.templates {
		if t.id == id || t.name == name {
			return t, nil
		}
	}
	if id != "" {
		return nil, badRequest("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	}
	return nil, badRequest("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
}

func (c *Cloud) templateVersionXML(t *launchTemplate, n int) templateVersionXML {
	s := t.versions[n-1]
	x := templateVersionXML{ID: t.id, Name: t.name, Number: n, Default: n == 1, Image: s.Image, InstanceType: s.InstanceType,
		UserData: s.encodedUserData(), Requirements: (*requirementsEC2)(s.Requirements)}
	if s.Spot {
		x.Market = &marketXML{"spot"}
	}
	if s.RootGiB > 0 {
		x.Devices = []deviceXML{{c.rootDevice(s), s.RootGiB}}
	}
	return x
}

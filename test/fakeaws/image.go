package fakeaws

import "cmp"

// Image is an AMI.
type Image struct {
	Name         string
	Architecture string // x86_64 or arm64
	Windows      bool
	RootDevice   string // default /dev/xvda
	RootGiB      int    // default 20
}

// The images that every Cloud has.
const (
	StockImageX86 = "ami-00000000000000a64"
	StockImageARM = "ami-00000000000000b64"
)

const (
	stockRootDevice = "/dev/xvda"
	stockRootGiB    = 20
)

func stockImages() map[string]Image {
	return map[string]Image{
		StockImageX86: {Name: "amazon-eks-node-al2023-x86_64-standard-1.34", Architecture: "x86_64"},
		StockImageARM: {Name: "amazon-eks-node-al2023-arm64-standard-1.34", Architecture: "arm64"},
	}
}

// AddImage registers an image and returns its id.
func (c *Cloud) AddImage(image Image) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := c.newID("ami")
	c.images[id] = image
	return id
}

type imageXML struct {
	ID             string      `xml:"imageId"`
	Name           string      `xml:"name"`
	State          string      `xml:"imageState"`
	Architecture   string      `xml:"architecture"`
	Virtualization string      `xml:"virtualizationType"`
	Platform       string      `xml:"platform,omitempty"`
	Details        string      `xml:"platformDetails"`
	RootDevice     string      `xml:"rootDeviceName"`
	Devices        []deviceXML `xml:"blockDeviceMapping>item"`
}

func (c *Cloud) describeImages(r *request) (any, error) {
	var result struct {
		Images []imageXML `xml:"imagesSet>item"`
	}
	for _, id := range r.params.list("ImageId") {
		image, ok := c.images[id]
		if !ok {
			return nil, badRequest("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
		root := deviceXML{cmp.Or(image.RootDevice, stockRootDevice), cmp.Or(image.RootGiB, stockRootGiB)}
		x := imageXML{id, image.Name, "available", image.Architecture, "hvm", "", "Linux/UNIX", root.Name, []deviceXML{root}}
		if image.Windows {
			x.Platform, x.Details = "windows", "Windows"
		}
		result.Images = append(result.Images, x)
	}
	return result, nil
}

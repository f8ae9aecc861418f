package control

import (
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

const format = "mflq-policy/1"

// policyFile is what a policy's file holds.
type policyFile struct {
	Format string `key:"format"`
	Policy
}

var fileKeys = document.TableOf[policyFile]()

// LoadPolicy reads and validates a policy file.
func LoadPolicy(path string) (*Policy, error) { return decodePolicy(fileKeys.Read(path)) }

// ParsePolicy is [LoadPolicy] for a file's content; name stands for the file in errors.
func ParsePolicy(name string, data []byte) (*Policy, error) {
	return decodePolicy(fileKeys.Parse(name, data))
}

func decodePolicy(file *document.File, err error) (*Policy, error) {
	if err != nil {
		return nil, err
	}
	var content policyFile
	err = fileKeys.Decode(&content, file.Values)
	switch {
	case content.Format == "":
		err = fault.Input(`not a policy: it lacks "format": %q`, format)
	case !strings.EqualFold(content.Format, format):
		err = fault.Key("format", "is %.40q, but this release reads %q", content.Format, format)
	case err == nil:
		err = content.Validate()
	}
	if err != nil {
		return nil, file.Locate(err)
	}
	if content.L1 == nil {
		content.L1 = mat.DenseCopyOf(content.K1)
	}
	return &content.Policy, nil
}

// Save writes p to path, atomically, in numbers that read back exactly.
func (p *Policy) Save(path string) error {
	data, err := p.MarshalJSON()
	if err == nil && p.Horizon > 0 {
		err = document.Readable(data)
	}
	if err != nil {
		return err
	}
	return document.WriteFile(path, data)
}

// MarshalJSON returns the content of p's file.
func (p *Policy) MarshalJSON() ([]byte, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	content := policyFile{format, *p}
	content.L1 = p.MeanGain()
	return fileKeys.JSON(&content), nil
}

// UnmarshalJSON sets p from the content of a policy file.
func (p *Policy) UnmarshalJSON(data []byte) error {
	parsed, err := ParsePolicy("policy", data)
	if err == nil {
		*p = *parsed
	}
	return err
}

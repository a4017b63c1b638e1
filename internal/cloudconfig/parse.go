package cloudconfig

import (
	"errors"
	"fmt"

	"sigs.k8s.io/json"

	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// Parse reads a Document. It refuses unknown keys, and whatever Validate refuses.
func Parse(file []byte) (Document, error) {
	content, err := yamlfile.ToJSON(file)
	if err != nil {
		return Document{}, err
	}
	// The format goes first, since another one may have other keys.
	var head struct {
		Format  int            `json:"format"`
		Cluster map[string]any `json:"cluster"`
	}
	if err := json.UnmarshalCaseSensitivePreserveInts(content, &head); err != nil {
		return Document{}, err
	}
	switch {
	case head.Format == 0:
		return Document{}, fmt.Errorf("format is missing: add the line \"format: %d\"", Format)
	case head.Format != Format:
		return Document{}, fmt.Errorf("format is %d, and this version of Kubenest reads only %d", head.Format, Format)
	}
	if allowance, present := head.Cluster["allowance"]; present && allowance == nil {
		return Document{}, errors.New("cluster.allowance has no value: write {} for a tenant with the defaults, or remove the key for the host")
	}

	var document Document
	unknown, err := json.UnmarshalStrict(content, &document)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return Document{}, err
	}
	if err := document.Validate(); err != nil {
		return Document{}, err
	}
	return document, nil
}

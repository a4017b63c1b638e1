package cloudconfig

import (
	"errors"
	"fmt"

	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// Parse reads a Document. It refuses unknown keys, and whatever Validate refuses.
func Parse(file []byte) (Document, error) {
	var document Document
	lines, err := yamlfile.Decode(file, &document)
	switch {
	case document.Format != 0 && document.Format != Format:
		// This goes first, since another format may have other keys.
		err = fmt.Errorf("format is %d, and this version of Kubenest reads only %d", document.Format, Format)
	case err != nil:
	case document.Format == 0:
		err = fmt.Errorf("format is missing: add the line \"format: %d\"", Format)
	case document.Cluster.Allowance == nil && lines.Of("cluster.allowance") > 0:
		err = errors.New("cluster.allowance has no value: write {} for a tenant with the defaults, or remove the key for the host")
	default:
		err = document.Validate()
	}
	if err != nil {
		return Document{}, lines.Locate(err)
	}
	return document, nil
}

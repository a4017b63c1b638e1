package chart

import (
	"fmt"

	goyaml "go.yaml.in/yaml/v3"
)

// Search asks a repository's index for one version of a chart.
type Search struct {
	Index   []byte `json:"index"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Location is where a repository keeps a chart.
type Location struct {
	// URL may be relative to the repository.
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
}

// Find returns the chart's Location.
func Find(search Search) (Location, error) {
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	if err := goyaml.Unmarshal(search.Index, &index); err != nil {
		return Location{}, fmt.Errorf("read the repository's index.yaml: %w", err)
	}
	versions := index.Entries[search.Name]
	if len(versions) == 0 {
		return Location{}, fmt.Errorf("the repository has no chart %s", search.Name)
	}
	for _, entry := range versions {
		if sameVersion(entry.Version, search.Version) && len(entry.URLs) > 0 {
			return Location{URL: entry.URLs[0], SHA256: entry.Digest}, nil
		}
	}
	return Location{}, fmt.Errorf("the repository has no version %s of %s; the first that it lists is %s", search.Version, search.Name, versions[0].Version)
}

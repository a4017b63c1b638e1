package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// document is a kubelet configuration file with exactly the fields that its author wrote. Going through
// Kubernetes' Go types would add fields that an older kubelet refuses.
type document map[string]json.RawMessage

// pathFields are the fields that the kubelet takes relative to its main configuration file.
var pathFields = []string{"staticPodPath", "tlsPrivateKeyFile", "resolvConf", "volumePluginDir", "podLogsDir"}

func readDocument(path string) (document, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the kubelet's configuration: %w", err)
	}
	var doc document
	if content, err = yaml.YAMLToJSON(content); err == nil {
		err = json.Unmarshal(content, &doc)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a kubelet configuration: %w", path, err)
	}
	if doc == nil {
		return nil, fmt.Errorf("%s is not a kubelet configuration: it is empty", path)
	}
	return doc, nil
}

// set stores value under a path of field names, and keeps the fields beside them.
func set[T any](doc document, value T, path ...string) (err error) {
	if len(path) == 1 {
		doc[path[0]], err = json.Marshal(value)
		return err
	}
	var child document
	if raw, found := doc[path[0]]; found {
		if err := json.Unmarshal(raw, &child); err != nil {
			return fmt.Errorf("field %s of the kubelet's configuration: %w", path[0], err)
		}
	}
	if child == nil {
		child = document{}
	}
	if err := set(child, value, path[1:]...); err != nil {
		return err
	}
	doc[path[0]], err = json.Marshal(child)
	return err
}

// documents returns the main configuration, its paths made absolute, and then the drop-ins in the order
// in which the kubelet applies them.
func (s Setup) documents() ([]document, error) {
	main, err := readDocument(s.Config)
	if err != nil {
		return nil, err
	}
	for _, field := range pathFields {
		var path string
		if json.Unmarshal(main[field], &path) == nil {
			if err := set(main, absolute(filepath.Dir(s.Config), path), field); err != nil {
				return nil, err
			}
		}
	}
	docs := []document{main}
	if s.ConfigDir == "" {
		return docs, nil
	}
	err = filepath.WalkDir(s.ConfigDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".conf" {
			return err
		}
		doc, err := readDocument(path)
		docs = append(docs, doc)
		return err
	})
	return docs, err
}

// config is the part of the kubelet's configuration that the agent needs to know.
type config struct {
	ContainerRuntimeEndpoint string `json:"containerRuntimeEndpoint"`
	StaticPodPath            string `json:"staticPodPath"`
	PodLogsDir               string `json:"podLogsDir"`
	TLSPrivateKeyFile        string `json:"tlsPrivateKeyFile"`
	HealthzBindAddress       string `json:"healthzBindAddress"`
	HealthzPort              int    `json:"healthzPort"`
}

func (s Setup) readConfig() (config, error) {
	merged := config{HealthzPort: 10248}
	docs, err := s.documents()
	if err != nil {
		return merged, err
	}
	for _, doc := range docs {
		content, err := json.Marshal(doc)
		if err = errors.Join(err, json.Unmarshal(content, &merged)); err != nil {
			return merged, fmt.Errorf("read the kubelet's configuration %s: %w", s.Config, err)
		}
	}
	return merged, nil
}

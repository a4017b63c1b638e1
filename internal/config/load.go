package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

const fileFlag = "config"

// Load reads the settings from flags that AddFlags made, the environment and the file that --config names.
func Load(flags *pflag.FlagSet) (Config, error) {
	sources := viper.New()
	path, err := flags.GetString(fileFlag)
	if err != nil {
		return Config{}, err
	}
	var lines yamlfile.Lines
	if path != "" {
		if lines, err = readPath(sources, path); err != nil {
			return Config{}, fmt.Errorf("--%s %s: %w", fileFlag, path, err)
		}
	}
	for _, s := range settings() {
		err := errors.Join(sources.BindPFlag(s.key, flags.Lookup(s.flag)), sources.BindEnv(append([]string{s.key}, s.variables()...)...))
		if err != nil {
			return Config{}, err
		}
		if flags.Changed(s.flag) || slices.ContainsFunc(s.variables(), func(name string) bool { return os.Getenv(name) != "" }) {
			lines.Forget(s.key)
		}
	}
	return decode(sources, lines)
}

// Parse returns the settings that file alone gives, checked as Load checks them.
func Parse(file []byte) (Config, error) {
	sources := viper.New()
	lines, err := readFile(sources, file)
	if err != nil {
		return Config{}, err
	}
	return decode(sources, lines)
}

// Document returns what file sets as JSON, in the spelling and the types of Config.
func Document(file []byte) ([]byte, error) {
	document, _, err := yamlfile.Conform[Config](file)
	return document, err
}

func readPath(sources *viper.Viper, path string) (yamlfile.Lines, error) {
	content, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	return readFile(sources, content)
}

// clusterKeys are in Kosmos's schema for this file, although it reads them only from a VirtualCluster.
var clusterKeys = []string{"apiServerServiceType", "externalPort", "tenantEntrypoint", "useNodeLocalDNS", "useTenantDNS"}

func readFile(sources *viper.Viper, file []byte) (yamlfile.Lines, error) {
	document, lines, err := yamlfile.Conform[Config](file)
	var misplaced []error
	for _, key := range clusterKeys {
		if path := "kubeInKubeConfig." + key; lines.Of(path) > 0 {
			misplaced = append(misplaced, fmt.Errorf("%s is not a setting of the operator; remove it here, and set spec.%[1]s on the VirtualCluster", path))
		}
	}
	if err := cmp.Or(lines.Locate(errors.Join(misplaced...)), err); err != nil {
		return nil, err
	}
	sources.SetConfigType("json")
	return lines, sources.ReadConfig(bytes.NewReader(document))
}

func decode(sources *viper.Viper, lines yamlfile.Lines) (Config, error) {
	config := Default()
	err := sources.Unmarshal(&config, func(decoder *mapstructure.DecoderConfig) {
		decoder.TagName, decoder.SquashTagOption = "json", "inline"
		// A list replaces the default list instead of being merged into it.
		decoder.ZeroFields = true
		decoder.DecodeHook = mapstructure.ComposeDecodeHookFunc(asTyped, mapstructure.StringToTimeDurationHookFunc())
	})
	if err != nil {
		return Config{}, err
	}
	return config, lines.Locate(config.validate())
}

// asTyped reads ranges, and does for flags and variables what yamlfile has done for the file.
func asTyped(_, to reflect.Type, data any) (any, error) {
	switch value := data.(type) {
	case string:
		value = strings.TrimSpace(value)
		switch to {
		case reflect.TypeFor[[]netip.Prefix]():
			return strings.Split(value, ","), nil
		case reflect.TypeFor[netip.Prefix]():
			prefix, err := netip.ParsePrefix(value)
			if err != nil {
				return nil, fmt.Errorf("%q is not a range such as 10.236.0.0/16", value)
			}
			// Kosmos's own default has host bits set.
			return prefix.Masked(), nil
		}
		return value, nil
	case int:
		if value != int(int32(value)) {
			return nil, fmt.Errorf("%d is out of range", value)
		}
	}
	return data, nil
}

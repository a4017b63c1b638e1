package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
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
	if path != "" {
		if err := readPath(sources, path); err != nil {
			return Config{}, fmt.Errorf("--%s %s: %w", fileFlag, path, err)
		}
	}
	for _, s := range settings() {
		err := errors.Join(sources.BindPFlag(s.key, flags.Lookup(s.flag)), sources.BindEnv(append([]string{s.key}, s.variables()...)...))
		if err != nil {
			return Config{}, err
		}
	}
	return decode(sources)
}

// Parse returns the settings that file alone gives, checked as Load checks them.
func Parse(file []byte) (Config, error) {
	sources := viper.New()
	if err := readFile(sources, file); err != nil {
		return Config{}, err
	}
	return decode(sources)
}

// Document returns the content of file as JSON.
func Document(file []byte) ([]byte, error) {
	return yamlfile.ToJSON(file)
}

func readPath(sources *viper.Viper, path string) error {
	content, err := yamlfile.Read(path)
	if err != nil {
		return err
	}
	return readFile(sources, content)
}

func readFile(sources *viper.Viper, file []byte) error {
	document, err := Document(file)
	if err != nil {
		return err
	}
	if err := errors.Join(checkKeys(document, reflect.TypeFor[Config](), "")...); err != nil {
		return err
	}
	sources.SetConfigType("json")
	return sources.ReadConfig(bytes.NewReader(document))
}

// clusterKeys are in Kosmos's schema for this file, although it reads them only from a VirtualCluster.
var clusterKeys = []string{
	"kubeinkubeconfig.apiserverservicetype", "kubeinkubeconfig.externalport", "kubeinkubeconfig.tenantentrypoint",
	"kubeinkubeconfig.usenodelocaldns", "kubeinkubeconfig.usetenantdns",
}

// checkKeys finds unknown keys, keys that differ only in case, and sections in the place of values or the reverse.
// Viper would drop some of those, and report the rest in lower case.
func checkKeys(document json.RawMessage, section reflect.Type, path string) []error {
	var entries map[string]json.RawMessage
	isMapping := json.Unmarshal(document, &entries) == nil
	switch kind, name := section.Kind(), strings.TrimSuffix(path, "."); {
	case kind == reflect.Struct && !isMapping:
		return []error{fmt.Errorf("%q must hold keys and values", name)}
	case kind != reflect.Struct && kind != reflect.Map && entries != nil:
		return []error{fmt.Errorf("%q must hold a value, not keys", name)}
	case kind != reflect.Struct:
		return nil // Decoding reports a value of the wrong type.
	}
	known := map[string]reflect.Type{}
	var names []string
	for _, field := range reflect.VisibleFields(section) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			known[strings.ToLower(name)] = field.Type
			names = append(names, name)
		}
	}
	var problems []error
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		folded := strings.ToLower(key)
		switch {
		case slices.Contains(clusterKeys, strings.ToLower(path+key)):
			problems = append(problems, fmt.Errorf("%q is not a setting of the operator; remove it here, and set spec.%[1]s on the VirtualCluster", path+key))
		case known[folded] == nil:
			problems = append(problems, fmt.Errorf("unknown key %q; the keys there are %s", path+key, strings.Join(names, ", ")))
		case seen[folded] != "":
			problems = append(problems, fmt.Errorf("%q and %q are the same key; keep one", path+seen[folded], path+key))
		default:
			problems = append(problems, checkKeys(entries[key], known[folded], path+key+".")...)
		}
		seen[folded] = key
	}
	return problems
}

func decode(sources *viper.Viper) (Config, error) {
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
	return config, config.validate()
}

// asTyped trims stray spaces, reads ranges, and refuses the conversions that would lose something.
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
	case float64:
		if to.Kind() == reflect.String {
			return nil, fmt.Errorf("%v was read as a number; put it in quotes", value)
		}
		if to.Kind() == reflect.Bool || value != math.Trunc(value) || math.Abs(value) > math.MaxInt32 {
			return nil, fmt.Errorf("%v is not a valid %s", value, to.Kind())
		}
	case int:
		if value != int(int32(value)) {
			return nil, fmt.Errorf("%d is out of range", value)
		}
	case bool:
		if to.Kind() != reflect.Bool {
			return nil, fmt.Errorf("%v is not a valid %s", value, to.Kind())
		}
	}
	return data, nil
}

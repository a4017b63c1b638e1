package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	goyaml "go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

// values merges the files and then the settings. Each value that a template prints passes through filter.
func (r Request) values(filter func(string) string) (map[string]any, error) {
	expansion, values := manifest.NewExpansion(r.Variables), map[string]any{}
	for _, file := range r.ValuesFiles {
		documents, err := expansion.Documents(file, filter)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			// Charts expect the numbers of a file as Helm reads them.
			encoded, err := json.Marshal(document)
			if err == nil {
				document = nil
				err = json.Unmarshal(encoded, &document)
			}
			if err != nil {
				return nil, err
			}
			values = loader.MergeMaps(values, document)
		}
	}
	for i, setting := range r.Values {
		name := fmt.Sprintf("values[%d]", i)
		marked, err := expansion.Run(name, setting)
		if err != nil {
			return nil, err
		}
		if err := strvals.ParseInto(marked, values); err != nil {
			return nil, fmt.Errorf("%s: %s", name, expansion.Fill(err.Error(), nil))
		}
	}
	return fill(values, expansion, filter).(map[string]any), nil
}

func fill(value any, expansion *manifest.Expansion, filter func(string) string) any {
	switch value := value.(type) {
	case string:
		return expansion.FillValue(value, filter)
	case []any:
		for i, item := range value {
			value[i] = fill(item, expansion, filter)
		}
	case map[string]any:
		filled := map[string]any{}
		for key, item := range value {
			filled[expansion.Fill(key, filter)] = fill(item, expansion, filter)
		}
		return filled
	}
	return value
}

// checkNoTemplateCode keeps options from a chart's tpl function, which would run them.
func (r Request) checkNoTemplateCode() error {
	count := func(filter func(string) string) (int, error) {
		values, err := r.values(filter)
		if err != nil {
			return 0, err
		}
		return strings.Count(fmt.Sprint(values), "{{"), nil
	}
	with, err := count(nil)
	if err != nil {
		return err
	}
	without, err := count(harmless)
	if err == nil && with > without {
		err = errors.New("an option that the values use has {{ in it, which a chart may run as a template; change the option, or write the value in the plugin")
	}
	return err
}

// checkOptionsStayText renders the chart again, with the characters that mean something in YAML taken out of the
// options. A chart may paste a value without quotes, and then only the result shows whether it added structure.
func (r Request) checkOptionsStayText(ctx context.Context, actual *rendering, cluster *Cluster) error {
	risky := false
	values, err := r.values(func(text string) string {
		risky = risky || harmless(text) != text
		return harmless(text)
	})
	if err != nil || !risky {
		return err
	}
	_, plain, err := r.render(ctx, values, cluster, false)
	if err != nil || actual.nodes() != plain.nodes() || !slices.EqualFunc(actual.objects, plain.objects, func(a, b *manifest.Object) bool { return sameShape(a.Object, b.Object) }) {
		return errors.New("the chart makes structure, not text, of an option that has quotes, brackets, commas or line breaks; change the option, or write the value in the plugin")
	}
	return nil
}

// nodes counts the keys and values as they are written. In the objects, a repeated key has replaced the first.
func (r *rendering) nodes() int {
	var pending []*goyaml.Node
	for _, file := range r.files {
		for decoder := goyaml.NewDecoder(bytes.NewReader(file.Data)); ; {
			document := &goyaml.Node{}
			if decoder.Decode(document) != nil {
				break
			}
			pending = append(pending, document)
		}
	}
	count := 0
	for ; count < len(pending); count++ {
		pending = append(pending, pending[count].Content...)
	}
	return count
}

func harmless(text string) string {
	text = strings.NewReplacer(": ", "xx", "- ", "xx", "? ", "xx").Replace(text)
	if text != "" && strings.ContainsRune("*&!|>#", rune(text[0])) {
		text = "x" + text[1:]
	}
	if start, isKey := strings.CutSuffix(text, ":"); isKey {
		text = start + "x"
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(`"'{}[],\`, r) || !unicode.IsPrint(r) {
			return 'x'
		}
		return r
	}, text)
}

func sameShape(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, isMap := b.(map[string]any)
		return isMap && maps.EqualFunc(a, b, sameShape)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, sameShape)
	}
	switch b.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

package yamlfile

import (
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"

	goyaml "go.yaml.in/yaml/v3"
)

// Scalar is a value as it is written, whether YAML takes that for text or for a number.
type Scalar string

// form is how the values of a type are written.
type form struct {
	example string
	fits    func(string) bool
}

func formOf[T any](example string, parse func(string) (T, error)) form {
	return form{example, func(text string) bool { _, err := parse(text); return err == nil }}
}

var forms = map[reflect.Type]form{
	reflect.TypeFor[netip.Prefix]():  formOf("a range such as 10.236.0.0/16", netip.ParsePrefix),
	reflect.TypeFor[netip.Addr]():    formOf("an IP address", netip.ParseAddr),
	reflect.TypeFor[time.Duration](): formOf("a duration such as 90s, 5m or 720h", time.ParseDuration),
	reflect.TypeFor[Scalar]():        {fits: func(string) bool { return true }},
}

var truthValues = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// scalar goes by the text and not by YAML's reading of it, in which 0700 is 448.
func scalar(node *goyaml.Node, t reflect.Type) (any, error) {
	text := strings.TrimSpace(node.Value)
	if form, found := forms[t]; found {
		if !form.fits(text) {
			return nil, fmt.Errorf("%.60q is not %s", text, form.example)
		}
		return text, nil
	}
	switch t.Kind() {
	case reflect.String:
		// Helm or kubectl may have been at the file first, and would have made 3.6 of 3.60.
		if tag := node.ShortTag(); tag == "!!int" || tag == "!!float" || tag == "!!bool" {
			return nil, fmt.Errorf("%.60s is not text to YAML; put it in quotes", text)
		}
		if strings.Contains(text, "\n") {
			return node.Value, nil
		}
		return text, nil
	case reflect.Bool:
		if truth, found := truthValues[strings.ToLower(text)]; found {
			return truth, nil
		}
		return nil, fmt.Errorf("%.60q is neither true nor false", text)
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) {
		return nil, fmt.Errorf("%.60q is not a whole number", text)
	}
	if math.Abs(number) > math.MaxInt32 {
		return nil, fmt.Errorf("%.60s is beyond the limit of %d", text, math.MaxInt32)
	}
	return int32(number), nil
}

package azure

import (
	"encoding/json"
	"net/netip"
	"strings"
)

// encode and clone panic on failure: they are given only the SDKs' models and plain data, which always encode.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func clone[T any](v *T) *T {
	out := new(T)
	if err := json.Unmarshal(encode(v), out); err != nil {
		panic(err)
	}
	return out
}

// value reads an optional field.
func value[T any](p *T) T {
	if p == nil {
		return *new(T)
	}
	return *p
}

// orDefault fills in an optional field that was left out, and returns its value.
func orDefault[T any](field **T, fallback T) T {
	if *field == nil {
		*field = &fallback
	}
	return **field
}

// present fills in an optional object that was left out, and returns it.
func present[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

// oneOf tells whether an enumerated field has one of the values, in any case, and gives it the proper case.
func oneOf[T ~string](field *T, values ...T) bool {
	for _, v := range values {
		if strings.EqualFold(string(value(field)), string(v)) {
			*field = v
			return true
		}
	}
	return false
}

// address reads an optional address. One that is absent or malformed is not valid.
func address(text *string) netip.Addr {
	addr, _ := netip.ParseAddr(value(text))
	return addr
}

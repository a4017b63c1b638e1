package manifest

// MaxValues bounds the values in one plugin's objects. Decoded, a small one takes many times the room of its text.
const MaxValues = 500_000

// CountValues returns about how many values a JSON text has, without decoding it.
func CountValues(text []byte) int {
	count, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '{' || c == '['):
			count++
		}
	}
	return count
}

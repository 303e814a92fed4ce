package template

// What one stage of one template may use.
const (
	maxSteps = 5_000_000
	maxCalls = 200
	// maxDepth bounds the expressions that are being evaluated at once, through all calls.
	maxDepth = 20_000
	// maxLength is the most characters of a string or of the output.
	maxLength = 8 << 20
	maxItems  = 1 << 20
	// maxWork counts the characters that are made or searched. Other work is counted as so many characters.
	maxWork = 64 << 20
	// itemWork is the work of making one item of a collection.
	itemWork = 16
)

func (m *machine) step(n *node) {
	if m.steps++; m.steps > maxSteps {
		m.fail(n, "the template has not ended after %d steps; is this an endless loop?", maxSteps)
	}
}

// spend counts work before it is done.
func (m *machine) spend(n *node, work int) {
	if m.work += work; m.work > maxWork {
		m.fail(n, "the template has worked through more than %d characters; is this an endless loop?", maxWork)
	}
}

// read counts the work of reading the strings among some values.
func (m *machine) read(n *node, values []any) {
	for _, value := range values {
		if s, ok := value.(str); ok {
			m.spend(n, 2*len(s))
		}
	}
}

func (m *machine) checkLength(n *node, length int) {
	if length > maxLength {
		m.fail(n, "a string may hold at most %d characters", maxLength)
	}
}

func (m *machine) checkItems(n *node, items int) {
	if items > maxItems {
		m.fail(n, "a collection may hold at most %d items", maxItems)
	}
}

// grown adds text to a string that nothing else holds yet.
func (m *machine) grown(n *node, s, text str) str {
	m.checkLength(n, len(s)+len(text))
	m.spend(n, 1+2*len(text))
	return append(s, text...)
}

package diag

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Hidden stands where a secret was.
const Hidden = "***"

var (
	// The password runs to the last @, because users paste passwords that hold one.
	urlPassword   = regexp.MustCompile(`(\w://[^\s:/@]*:)\S+@`)
	queryPassword = regexp.MustCompile(`(?i)([?&]\w*password=)[^\s&]+`)
	secretLine    = regexp.MustCompile(`(?i)\bsecret\s*:\s*["']?[^\s"'$]|\w://[^\s:/@]*:[^$].*@`)

	secrets struct {
		sync.RWMutex
		forms []string // longest first, so that no secret leaves a part of another showing
	}
)

// Secret makes Redact hide value from now on: as it is, and as URLs, SQL and messages spell it.
func Secret(value string) {
	if value == "" {
		return
	}
	quoted := strconv.Quote(value)
	secrets.Lock()
	defer secrets.Unlock()
	for _, form := range []string{
		value,
		url.QueryEscape(value),
		url.PathEscape(value),
		strings.TrimPrefix(url.UserPassword("", value).String(), ":"),
		strings.ReplaceAll(value, "'", "''"),
		strings.NewReplacer("'", "''", `\`, `\\`).Replace(value),
		quoted[1 : len(quoted)-1],
	} {
		if !slices.Contains(secrets.forms, form) {
			secrets.forms = append(secrets.forms, form)
		}
	}
	slices.SortStableFunc(secrets.forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Redact hides every registered secret, and the password of any URL.
func Redact(text string) string {
	if strings.Contains(text, "://") {
		text = urlPassword.ReplaceAllString(text, "${1}"+Hidden+"@")
		text = queryPassword.ReplaceAllString(text, "${1}"+Hidden)
	}
	secrets.RLock()
	defer secrets.RUnlock()
	for _, form := range secrets.forms {
		text = strings.ReplaceAll(text, form, Hidden)
	}
	return text
}

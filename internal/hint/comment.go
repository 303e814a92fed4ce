package hint

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"millrace/internal/diag"
	"millrace/internal/dialect"
)

// inside gives what one hint comment holds, if nothing in that could end it.
func inside(comment string) (string, error) {
	text, opened := strings.CutPrefix(comment, "/*+")
	text, closed := strings.CutSuffix(text, "*/")
	if !opened || !closed || strings.Contains(text, "*/") {
		return "", errors.New("it must be one comment, closed at its end and nowhere else")
	}
	for _, r := range text {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" \t\r\n_$@.,=#+-*()'\"`|^[]", r) {
			return "", fmt.Errorf("a hint comment cannot hold %q", r)
		}
	}
	return strings.TrimSpace(text), nil
}

// phrases gives the words that stand outside all brackets and quotes.
func phrases(text string) ([]string, error) {
	var outer strings.Builder
	var quote rune
	depth := 0
	for _, r := range text {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case strings.ContainsRune("'\"`", r):
			quote = r
		case r == '(':
			depth++
		case r == ')':
			if depth--; depth < 0 {
				return nil, errors.New("it closes a bracket that is not open")
			}
			outer.WriteByte(' ')
		case depth == 0:
			outer.WriteRune(r)
		}
	}
	words := strings.Fields(outer.String())
	switch {
	case quote != 0 || depth > 0:
		return nil, errors.New("it leaves a quote or a bracket open")
	case len(words) == 0:
		return nil, errors.New("the comment is empty")
	}
	return words, nil
}

// setter disregards quotes and brackets around it, so that no server's own reading can find a setting which this does not.
var setter = regexp.MustCompile("(?i)set(?:_var)?[\\s\"'`]*\\([\\s\"'`]*([^\\s\"'`=,)]*)")

// checkEffects refuses a comment that does more than steer a plan.
func checkEffects(text string, t *dialect.Tuning) error {
	for _, barred := range t.Barred {
		if strings.Contains(strings.ToUpper(text), barred) {
			return fmt.Errorf("%s does more than steer a plan", barred)
		}
	}
	for _, match := range setter.FindAllStringSubmatch(text, -1) {
		if err := checkSetting(match[1], t); err != nil {
			return err
		}
	}
	return nil
}

// checkPhrases lets an unknown phrase pass, since a newer server may have it, unless it is nearly a known one.
func checkPhrases(text string, t *dialect.Tuning) error {
	if err := checkEffects(text, t); err != nil {
		return err
	}
	words, err := phrases(text)
	for _, word := range words {
		known := slices.ContainsFunc(t.Phrases, func(phrase string) bool { return strings.EqualFold(phrase, word) })
		if near := diag.Nearest(word, t.Phrases); !known && near != "" {
			return fmt.Errorf("%s looks like a misspelling of %s", word, near)
		}
	}
	return err
}

// Checker gives the check for hint comments that a template takes from data. It may be shown only the start of one.
func Checker(d *dialect.Dialect) func(comment string) error {
	return func(comment string) error {
		text, err := inside(comment)
		if err != nil {
			return err
		}
		return checkEffects(text, d.Tuning(""))
	}
}

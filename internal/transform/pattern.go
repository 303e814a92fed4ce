package transform

import (
	"fmt"
	"regexp"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// patterns are the regular expressions that one thread has compiled.
type patterns map[string]*regexp.Regexp

const (
	patternsKey  = "patterns"
	mostPatterns = 256
)

func (p patterns) compile(pattern string) (*regexp.Regexp, error) {
	if re := p[pattern]; re != nil {
		return re, nil
	}
	pattern = strings.Clone(pattern) // it may lie in a batch
	re, err := regexp.Compile(pattern)
	if len(p) == mostPatterns {
		clear(p)
	}
	p[pattern] = re
	return re, err
}

var groupReference = regexp.MustCompile(`\$|\\\\|\\\d`)

// patternModule is the module re. A match is a tuple of the text that matched and then its groups.
func patternModule() *starlarkstruct.Module {
	members := starlark.StringDict{}
	define := func(name, around string, texts int, do func(re *regexp.Regexp, text, with string) (starlark.Value, error)) {
		members[name] = starlark.NewBuiltin(name, func(t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
			var given [3]string
			if err := starlark.UnpackPositionalArgs(name, args, named, 1+texts, []any{&given[0], &given[1], &given[2]}[:1+texts]...); err != nil {
				return nil, err
			}
			if around != "" {
				given[0] = `^(?:` + given[0] + around
			}
			re, err := t.Local(patternsKey).(patterns).compile(given[0])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			return do(re, given[texts], given[1])
		})
	}
	define("search", "", 1, firstMatch)
	define("match", ")", 1, firstMatch)
	define("fullmatch", `)\z`, 1, firstMatch)
	define("findall", "", 1, allMatches)
	define("sub", "", 2, substitute)
	define("split", "", 1, func(re *regexp.Regexp, text, _ string) (starlark.Value, error) {
		return starlark.NewList(tupleOf(re.Split(text, -1))), nil
	})
	return &starlarkstruct.Module{Name: "re", Members: members}
}

func tupleOf(texts []string) starlark.Tuple {
	all := make(starlark.Tuple, len(texts))
	for i, text := range texts {
		all[i] = starlark.String(text)
	}
	return all
}

func firstMatch(re *regexp.Regexp, text, _ string) (starlark.Value, error) {
	if groups := re.FindStringSubmatch(text); groups != nil {
		return tupleOf(groups), nil
	}
	return starlark.None, nil
}

func allMatches(re *regexp.Regexp, text, _ string) (starlark.Value, error) {
	var all []starlark.Value
	for _, groups := range re.FindAllStringSubmatch(text, -1) {
		if len(groups) > 2 {
			all = append(all, tupleOf(groups[1:]))
		} else {
			all = append(all, starlark.String(groups[len(groups)-1]))
		}
	}
	return starlark.NewList(all), nil
}

// substitute reads \1 in the replacement as a group, as Python does.
func substitute(re *regexp.Regexp, text, with string) (starlark.Value, error) {
	if (len(text)+1)*len(with) > mostBytes && len(re.FindAllStringIndex(text, -1))*len(with) > mostBytes {
		return nil, errMemory
	}
	with = groupReference.ReplaceAllStringFunc(with, func(found string) string {
		switch found {
		case "$":
			return "$$"
		case `\\`:
			return `\`
		}
		return "${" + found[1:] + "}"
	})
	return starlark.String(re.ReplaceAllString(text, with)), nil
}

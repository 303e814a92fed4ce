package project

import (
	"net/url"
	"os"
	"strings"

	"millrace/internal/diag"
)

// piece is literal text or, when it has a name, ${name} or ${name:-text}.
type piece struct {
	text, name string
	hasDefault bool
	pos        diag.Pos
}

func splitExpansion(text diag.Text) ([]piece, *diag.Error) {
	var pieces []piece
	for rest := text.Value; ; {
		before, after, found := strings.Cut(rest, "${")
		if !found {
			return append(pieces, piece{text: rest}), nil
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped {
			pieces, rest = append(pieces, piece{text: literal + "${"}), after
			continue
		}
		p := piece{pos: text.At(len(text.Value) - len(after) - len("${"))}
		inside, after, closed := strings.Cut(after, "}")
		p.name, p.text, p.hasDefault = strings.Cut(inside, ":-")
		if !closed || !isIdentifier(p.name) || strings.Contains(p.text, "${") {
			return nil, diag.Usagef(p.pos, "this is neither ${NAME} nor ${NAME:-default}").Hintf("write $${ for the two characters themselves")
		}
		if pieces, rest = append(pieces, piece{text: before}, p), after; len(pieces) > 2*maxExpansions {
			return nil, diag.Usagef(p.pos, "one value may hold at most %d variables", maxExpansions)
		}
	}
}

const maxExpansions = 100

func (d *decoder) checkExpansion(text diag.Text) {
	if _, fault := splitExpansion(text); fault != nil {
		d.add(fault)
	}
}

// An encoder writes a value for its place: between what is already expanded and the literal text still to come.
type encoder func(before, value, after string) string

// expand puts in the values of variables, once: a value is never searched for more of them.
func (c *Config) expand(text diag.Text, encode encoder) (string, *diag.Error) {
	pieces, fault := splitExpansion(text)
	var out string
	for i, p := range pieces {
		if p.name == "" {
			out += p.text
			continue
		}
		value, set := os.LookupEnv(p.name)
		if !set {
			value, set = c.dotenv[p.name]
		}
		if p.hasDefault && value == "" {
			value = p.text
		} else if !set && fault == nil {
			fault = diag.Usagef(p.pos, "environment variable %s is not set", p.name).Hintf("set it, or add it to the .env file beside %s", ConfigFile)
		}
		var after strings.Builder
		for _, later := range pieces[i+1:] {
			if later.name == "" {
				after.WriteString(later.text)
			}
		}
		out += encode(out, value, after.String())
	}
	return out, fault
}

func asItIs(_, value, _ string) string { return value }

func forURL(before, value, after string) string {
	scheme, rest, isURL := strings.Cut(before, "://")
	if kind := schemeKind(scheme); !isURL || kind != Postgres && kind != MySQL || rest == "" && after == "" {
		// A path, or a variable that brings the structure of the URL with it.
		return value
	}
	if _, query, ok := strings.Cut(rest, "?"); ok {
		if !strings.Contains(query[strings.LastIndexByte(query, '&')+1:], "=") {
			return value // whole parameters
		}
		return escape(value)
	}
	if strings.Contains(rest, "/") {
		return escape(value)
	}
	if !strings.Contains(authority(after), "@") {
		if strings.HasPrefix(value, "/") {
			return escape(value) // the folder of a socket
		}
		return value // hosts and ports, perhaps with a user and password before them
	}
	if user, password, both := strings.Cut(value, ":"); both && rest == "" && strings.HasPrefix(after, "@") {
		diag.Secret(password)
		return escape(user) + ":" + escape(password)
	}
	if strings.Contains(rest, ":") {
		diag.Secret(value)
	}
	return escape(value)
}

// escape leaves only the characters that mean nothing in any part of a URL.
func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

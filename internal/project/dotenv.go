package project

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"millrace/internal/diag"
)

const dotenvFile = ".env"

// readDotenv reads lines of NAME=VALUE. Its errors give the line in words, not as a position,
// because a position would have the line printed with its secret.
func readDotenv(dir string) (map[string]string, error) {
	// Python's virtual environments are often a folder of this name.
	if info, err := os.Stat(filepath.Join(dir, dotenvFile)); os.IsNotExist(err) || err == nil && info.IsDir() {
		return nil, nil
	}
	data, err := readFile(dir, dotenvFile)
	if err != nil {
		return nil, err
	}
	at := diag.Pos{File: dotenvFile}
	text, fault := decodeText(dotenvFile, data)
	if fault != nil {
		return nil, diag.Usagef(at, "line %d: %w", fault.Pos.Line, fault.Err).Hintf("save the file as UTF-8")
	}
	values := map[string]string{}
	var faults []error
	for number := 1; text != "" && len(faults) < maxFaults; number++ {
		line, rest, _ := strings.Cut(text, "\n")
		name, value, assigns := strings.Cut(line, "=")
		name = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(name), "export "))
		switch trimmed := strings.TrimLeft(value, " \t"); {
		case strings.TrimSpace(line) == "" || strings.HasPrefix(name, "#"):
		case !assigns || name == "" || strings.ContainsAny(name, " \t"):
			faults = append(faults, diag.Usagef(at, "line %d is not NAME=VALUE", number))
		case strings.HasPrefix(trimmed, `"`) || strings.HasPrefix(trimmed, "'"):
			quoted := text[len(line)-len(trimmed):]
			value, length := unquoteDotenv(quoted)
			line, rest, _ = strings.Cut(quoted[length:], "\n")
			if line = strings.TrimSpace(line); length == 0 || line != "" && line[0] != '#' {
				faults = append(faults, diag.Usagef(at, "line %d: the quotes do not enclose the whole value", number))
			}
			values[name] = value
			number += strings.Count(quoted[:length], "\n")
		default:
			value, _, _ = strings.Cut(value, " #")
			value, _, _ = strings.Cut(value, "\t#")
			values[name] = strings.TrimSpace(value)
		}
		text = rest
	}
	return values, errors.Join(faults...)
}

// unquoteDotenv reads the quoted value that begins text. Its length is 0 if it is never closed.
func unquoteDotenv(text string) (value string, length int) {
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == text[0] {
			return out.String(), i + 1
		}
		if text[0] == '"' && c == '\\' && i+1 < len(text) {
			if k := strings.IndexByte(`"\$n`, text[i+1]); k >= 0 {
				c = "\"\\$\n"[k]
				i++
			}
		}
		out.WriteByte(c)
	}
	return "", 0
}

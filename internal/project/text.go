package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"millrace/internal/diag"
)

const maxFileBytes = 4 << 20

// readFile reads a file of the project in dir. The name is relative and slash-separated.
func readFile(dir, file string) ([]byte, error) {
	at := diag.Pos{File: file}
	path := filepath.Join(dir, filepath.FromSlash(file))
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, unreadable(file, err)
	case !info.Mode().IsRegular():
		return nil, diag.Usagef(at, "is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, diag.Usagef(at, "is larger than the limit of %d MiB", maxFileBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, unreadable(file, err)
	}
	return data, nil
}

func unreadable(file string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return diag.Usagef(diag.Pos{File: file}, "cannot be read: %w", err)
}

// decodeText gives a file as UTF-8 with \n line ends.
func decodeText(file string, data []byte) (string, *diag.Error) {
	data, _, err := transform.Bytes(xunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", diag.Usagef(diag.Pos{File: file}, "is not valid text: %w", err).Hintf("save the file as UTF-8")
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n")
	whole := diag.Text{Value: text, Pos: diag.Pos{File: file, Line: 1, Column: 1}}
	for i, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			return "", diag.Usagef(whole.At(i), "this is not UTF-8 text").Hintf("save the file as UTF-8")
		// The parser would take the last two for line ends, and fold them into spaces.
		case unicode.IsControl(r) && r != '\n' && r != '\t', r == '\u2028', r == '\u2029':
			return "", diag.Usagef(whole.At(i), "the invisible character %U is not allowed", r).
				Hintf(`remove it, or write it as \u%04X inside double quotes`, r)
		}
	}
	return text, nil
}

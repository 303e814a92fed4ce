package postgres

import "strings"

// bare gives one valid statement without its closing semicolon and what follows that,
// so that it can stand inside another. It may still end in a line comment.
func bare(sql string) string {
	for i := 0; i < len(sql); {
		if sql[i] == ';' {
			return sql[:i]
		}
		i += tokenSize(sql[i:])
	}
	return sql
}

// tokenSize measures the word, string, comment or sign that sql starts with.
func tokenSize(sql string) int {
	switch c := sql[0]; {
	case strings.HasPrefix(sql, "--"):
		if end := strings.IndexAny(sql, "\r\n"); end >= 0 {
			return end
		}
		return len(sql)
	case strings.HasPrefix(sql, "/*"):
		return commentSize(sql)
	case c == '\'' || c == '"':
		return through(sql, 1, sql[:1])
	case c|0x20 == 'e' && strings.HasPrefix(sql[1:], "'"):
		return escapedSize(sql)
	case c == '$':
		if end := wordEnd(sql, false); end < len(sql) && sql[end] == '$' {
			return through(sql, end+1, sql[:end+1])
		}
	case isLetter(c):
		return wordEnd(sql, true)
	}
	return 1
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func wordEnd(sql string, dollars bool) int {
	i := 1
	for i < len(sql) && (isLetter(sql[i]) || sql[i]-'0' < 10 || dollars && sql[i] == '$') {
		i++
	}
	return i
}

// through gives the offset just past the first closer at or after from.
func through(sql string, from int, closer string) int {
	if i := strings.Index(sql[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(sql)
}

func escapedSize(sql string) int {
	for i := 2; i < len(sql); i++ {
		if sql[i] == '\\' || strings.HasPrefix(sql[i:], "''") {
			i++
		} else if sql[i] == '\'' {
			return i + 1
		}
	}
	return len(sql)
}

func commentSize(sql string) int {
	for i, depth := 0, 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(sql)
}

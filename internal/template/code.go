package template

// Code gives sql with only its code left: each byte of a comment becomes a space, and each byte of
// a literal, a quoted name or a routine's body a quote. Offsets stay the same.
func Code(sql string, rules Rules) string {
	s, code := sqlScanner{rules: rules}, []byte(sql)
	commented := func() bool { return s.context == inLineComment || s.context == inBlockComment }
	for i := range code {
		wasCode, wasComment := s.takesBind(), commented()
		switch s.writeByte(sql[i]); {
		case wasComment:
			code[i] = ' '
		case commented() && wasCode:
			opener := map[byte]int{'#': 1, '*': 2, '-': 2}[sql[i]]
			if opener == 0 { // two dashes and white space
				opener = 3
			}
			copy(code[i+1-opener:], "   "[:opener])
		case !wasCode || !s.takesBind():
			code[i] = '\''
		}
	}
	return string(code)
}

package conformance

import (
	"math/big"
	"strings"

	"millrace/internal/table"
)

// Sample holds values of one type, spelt as package batch spells them.
type Sample struct {
	Type table.Type
	// Ordinary values are kept exactly by every connector.
	Ordinary []string
	// Extreme values are kept exactly, or refused.
	Extreme []string
}

// Samples gives values of every kind that is common to all connectors.
func Samples() []Sample {
	of, list := table.Of, func(values ...string) []string { return values }
	nines := func(n int) string { return strings.Repeat("9", n) }
	return []Sample{
		{of(table.Bool), list("true", "false"), nil},
		{of(table.Int8), list("0", "-128", "127"), nil},
		{of(table.Int16), list("0", "-32768", "32767"), nil},
		{of(table.Int32), list("0", "-2147483648", "2147483647"), nil},
		{of(table.Int64), list("0", "9007199254740993", "-9223372036854775808", "9223372036854775807"), nil},
		{of(table.Uint8), list("0", "255"), nil},
		{of(table.Uint16), list("0", "65535"), nil},
		{of(table.Uint32), list("0", "4294967295"), nil},
		{of(table.Uint64), list("0", "9223372036854775808", "18446744073709551615"), nil},
		{of(table.Float32), list("0", "0.1", "-1.5", "16777216", "3.4028235e38"),
			list("1e-45", "-0", "NaN", "Infinity", "-Infinity")},
		{of(table.Float64), list("0", "0.1", "0.30000000000000004", "-1e100", "1.7976931348623157e308"),
			list("5e-324", "-0", "NaN", "Infinity", "-Infinity")},
		{table.DecimalOf(5, 0), list("0", "731", "-99999"), nil},
		{table.DecimalOf(15, 2), list("0.00", "0.10", "-0.01", "7.00", "1234.56", nines(13)+".99"), nil},
		{table.DecimalOf(18, 4), list("0.0001", "12345678901234.5678", "-"+nines(14)+".9999"), nil},
		{table.DecimalOf(38, 0), list("1", nines(38), "-"+nines(38)), nil},
		{table.DecimalOf(30, 12), list("7.000000000000", "0.123456789012", nines(18)+"."+nines(12)), nil},
		{table.DecimalOf(38, 38), list("0."+nines(38), "-0."+strings.Repeat("0", 37)+"1"), nil},
		{table.DecimalOf(65, 30), list("0."+strings.Repeat("0", 29)+"1", nines(35)+"."+nines(30)), nil},
		{of(table.Numeric), list("0", "-1.5", "0.000001", nines(50)+"."+nines(50)), list("NaN", "Infinity", "-Infinity")},
		{of(table.Text), list("plain", "", " ", " padded ", "NULL", `\N`, `\.`, "007", "1e3", "true", `a,b;"c"'d'\`,
			"tab\tline\nreturn\r\nend", "Zoë 東京 🦆", "\ufeffmark"), list("x\x00y")},
		{table.Type{Kind: table.Text, Length: 3}, list("", "abc", "東京都", "a "), nil},
		{of(table.Bytes), list(`\x`, `\x00`, `\x780079`, `\xff5c0a22fe`), nil},
		{of(table.Date), list("1970-01-01", "1969-12-31", "2024-02-29", "1582-10-10", "0001-01-01", "9999-12-31"),
			list("0200-03-01 BC", "12000-01-01", "infinity", "-infinity")},
		{of(table.Time), list("00:00:00", "12:34:56.5", "23:59:59.999999"), list("24:00:00")},
		{of(table.Timestamp), list("1970-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2024-03-31 02:30:00.25",
			"0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"),
			list("0200-03-01 01:02:03 BC", "12000-01-01 00:00:00", "infinity", "-infinity")},
		{of(table.TimestampNS), list("1970-01-01 00:00:00", "2024-02-29 12:00:00.123456"),
			list("2024-02-29 12:00:00.123456789", "1969-12-31 23:59:59.999999999", "infinity")},
		{of(table.TimestampTZ), list("1970-01-01 00:00:00+00", "1883-11-18 12:00:00.000001+00", "2024-10-27 01:30:00+00"),
			list("12000-01-01 00:00:00+00", "infinity", "-infinity")},
		{of(table.Interval), list("PT0S", "P1Y2M3DT4H5M6.789S", "P40D", "PT25H"), list("P-1M2DT-3S", "PT0.000001S", "PT2000000H")},
		{of(table.UUID), list("00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
			"ffffffff-ffff-ffff-ffff-ffffffffffff"), nil},
		{of(table.JSON), list(`{}`, `null`, `12`, `"text"`, `{"n":9007199254740995}`, `[1.10, {"é": "\n"}]`), list(`{"k":"\u0000"}`)},
	}
}

// Same reports whether two values of a type, as package batch formats them, are equal.
// Only a Numeric has several spellings, which differ in their trailing zeros.
func Same(t table.Type, a, b string) bool {
	if a == b || t.Kind != table.Numeric {
		return a == b
	}
	x, okX := new(big.Rat).SetString(a)
	y, okY := new(big.Rat).SetString(b)
	return okX && okY && x.Cmp(y) == 0
}

package cell

import (
	"bytes"
	"fmt"
	"math/rand"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// nearlyPlain gives a common spelling, often with a fault, followed in memory by bytes that must not count.
func nearlyPlain(r *rand.Rand) []byte {
	day := fmt.Sprintf("%04d-%02d-%02d", 1650+r.Intn(700), r.Intn(14), r.Intn(33))
	number := fmt.Sprint(r.Intn(1<<r.Intn(31)) - r.Intn(50))
	text := []byte([]string{number, number + "." + fmt.Sprint(r.Intn(1<<r.Intn(15))), day,
		fmt.Sprintf("%s %02d:%02d:%02d", day, r.Intn(26), r.Intn(62), r.Intn(62))}[r.Intn(4)])
	if faults := "0.-:/, T\xb0\xff\x00"; r.Intn(3) == 0 {
		text[r.Intn(len(text))] = faults[r.Intn(len(faults))]
	}
	return append(text, "7.\xff12345"[r.Intn(4):]...)[:len(text)]
}

func TestQuickParsersAgreeWithGeneralOnes(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	for _, typ := range []table.Type{
		table.Of(table.Int32), table.Of(table.Int64), table.Of(table.Date), table.Of(table.Timestamp),
		table.DecimalOf(5, 2), table.DecimalOf(18, 0), table.DecimalOf(18, 3), table.DecimalOf(38, 10),
	} {
		for _, mark := range []byte{0, '.', ','} {
			open := func() Style { return Style{} }
			quick, p := Parser(typ, Style{Mark: mark}, open), &parser{parse: batch.Parse(typ), style: Style{Mark: mark}, surveyed: open}
			general := p.number
			if typ.Kind.IsMoment() {
				general = p.moment
			}
			got, want := batch.NewVector(typ), batch.NewVector(typ)
			for range 20000 {
				got.Reset()
				want.Reset()
				text := nearlyPlain(r)
				if a, b := quick(got, text), general(want, text); (a == nil) != (b == nil) || !bytes.Equal(got.Data, want.Data) {
					t.Fatalf("%q as %s with mark %q: got %x, %v; want %x, %v", text, typ, mark, got.Data, a, want.Data, b)
				}
			}
		}
	}
}

func TestQuickSurveyAgreesWithGeneralOne(t *testing.T) {
	r, taken := rand.New(rand.NewSource(1)), 0
	for range 100000 {
		text := nearlyPlain(r)
		got, want := Survey{marked: example{count: 1}}, Survey{}
		if !got.seePlain(text) {
			continue
		}
		if taken++; !want.value(text, Place{}) || got.facts != want.facts || got.point != want.point || got.comma != want.comma {
			t.Fatalf("%q: got %+v, want %+v", text, got, want)
		}
	}
	if taken < 30000 {
		t.Errorf("only %d values took the quick way", taken)
	}
}

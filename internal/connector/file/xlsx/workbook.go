package xlsx

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"

	"millrace/internal/connector/file"
	"millrace/internal/diag"
)

// The most that a part may unpack to. Package zip holds a part to the size that it declares.
const (
	largestSheet   = 8 << 30
	largestStrings = 1 << 30
	largestOther   = 64 << 20
)

// workbook is an open file, with all that is needed to read the cells of its sheets.
type workbook struct {
	name    string
	raw     *os.File
	archive *zip.Reader
	sheets  []sheet
	is1904  bool
	// displays has an entry for each style of cell.
	displays []display
	// Shared string i is strings[bounds[i]:bounds[i+1]].
	strings []byte
	bounds  []uint32
}

type sheet struct {
	name, part string
	hidden     bool
}

func open(f file.File) (_ *workbook, err error) {
	w := &workbook{name: f.Name, bounds: []uint32{0}}
	if w.raw, err = os.Open(f.Path); err != nil {
		return nil, err
	}
	if err = w.unpack(); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *workbook) close() { w.raw.Close() }

func (w *workbook) failf(format string, args ...any) *diag.Error {
	return diag.Failf(diag.Pos{File: w.name}, format, args...)
}

func (w *workbook) damaged(part string, err error) error {
	return w.failf("cannot read %s of the workbook: %w", part, err).Hintf("open the file in a spreadsheet program and save it again as .xlsx")
}

func (w *workbook) unpack() error {
	info, err := w.raw.Stat()
	if err != nil {
		return err
	}
	magic := make([]byte, 4)
	if _, err := w.raw.ReadAt(magic, 0); err == nil && bytes.Equal(magic, []byte{0xD0, 0xCF, 0x11, 0xE0}) {
		return w.failf("the file is an old .xls workbook, or is protected by a password").
			Hintf("open it in a spreadsheet program, and save it as .xlsx without a password")
	}
	if w.archive, err = zip.NewReader(w.raw, info.Size()); err != nil {
		return w.failf("the file is not an .xlsx workbook, or is cut short").
			Hintf("save it as .xlsx or, if it holds text, set the option format")
	}
	w.archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	roots, err := w.relations("")
	if err != nil {
		return err
	}
	for _, r := range roots {
		if path.Base(r.Type) == "officeDocument" {
			return w.readBook(r.Target)
		}
	}
	return w.damaged("the contents", errors.New("they name no workbook"))
}

func (w *workbook) part(name string, limit uint64) (io.ReadCloser, error) {
	for _, f := range w.archive.File {
		if !strings.EqualFold(strings.ReplaceAll(f.Name, `\`, "/"), name) {
			continue
		}
		if f.UncompressedSize64 > limit {
			return nil, w.failf("%s unpacks to more than %d MB", name, limit>>20).Hintf("split the workbook, or save the sheet as CSV")
		}
		r, err := f.Open()
		if err != nil {
			return nil, w.damaged(name, err)
		}
		return r, nil
	}
	return nil, w.damaged(name, errors.New("it is missing"))
}

func (w *workbook) decode(name string, into any) error {
	r, err := w.part(name, largestOther)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := xml.NewDecoder(r).Decode(into); err != nil {
		return w.damaged(name, err)
	}
	return nil
}

type relation struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// relations lists the parts that a part refers to, by their full names.
func (w *workbook) relations(part string) ([]relation, error) {
	var list struct{ Relationship []relation }
	dir, base := path.Split(part)
	err := w.decode(dir+"_rels/"+base+".rels", &list)
	for i, r := range list.Relationship {
		target, absolute := strings.CutPrefix(r.Target, "/")
		if !absolute {
			target = path.Join(dir, target)
		}
		list.Relationship[i].Target = target
	}
	return list.Relationship, err
}

func (w *workbook) readBook(part string) error {
	var book struct {
		Properties struct {
			Date1904 string `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(part, &book); err != nil {
		return err
	}
	w.is1904 = book.Properties.Date1904 == "1" || book.Properties.Date1904 == "true"
	related, err := w.relations(part)
	worksheets := map[string]string{}
	for _, r := range related {
		switch path.Base(r.Type) {
		case "worksheet":
			worksheets[r.ID] = r.Target
		case "styles":
			err = cmp.Or(err, w.readStyles(r.Target))
		case "sharedStrings":
			err = cmp.Or(err, w.readStrings(r.Target))
		}
	}
	for _, s := range book.Sheets {
		if target, ok := worksheets[s.ID]; ok {
			w.sheets = append(w.sheets, sheet{s.Name, target, s.State != "" && s.State != "visible"})
		}
	}
	if err == nil && len(w.sheets) == 0 {
		return w.damaged(part, errors.New("it lists no sheet"))
	}
	return err
}

func (w *workbook) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	err := w.decode(part, &styles)
	custom := map[int]display{}
	for _, f := range styles.Formats {
		custom[f.ID] = displayOf(f.Code)
	}
	for _, f := range styles.Cells {
		d, ok := custom[f.ID]
		if !ok {
			d = builtinDisplay(f.ID)
		}
		w.displays = append(w.displays, d)
	}
	return err
}

func (w *workbook) readStrings(part string) error {
	if len(w.bounds) > 1 {
		return w.damaged(part, errors.New("it is a second list of strings"))
	}
	r, err := w.part(part, largestStrings)
	if err != nil {
		return err
	}
	defer r.Close()
	t := tags{from: r}
	for t.next(nil) {
		if string(t.name) == "si" {
			if !t.closes {
				t.richText(&w.strings)
			}
			w.bounds = append(w.bounds, uint32(len(w.strings)))
		}
	}
	if !errors.Is(t.err, io.EOF) {
		return w.damaged(part, t.err)
	}
	return nil
}

// columnName gives the letters of a column, which is counted from 0.
func columnName(i int) string {
	if i < 26 {
		return string(rune('A' + i))
	}
	return fmt.Sprint(columnName(i/26-1), columnName(i%26))
}

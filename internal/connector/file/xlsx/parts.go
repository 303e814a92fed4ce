package xlsx

import (
	"fmt"
	"html"
	"strings"
)

// signature is the zip comment of a workbook as it was written here. Programs that save it again drop the
// comment, so where it stands the workbook has one sheet, the styles below, and nothing that appending would lose.
const signature = "millrace xlsx 1"

const (
	sheetPart   = "xl/worksheets/sheet1.xml"
	declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas     = "http://schemas.openxmlformats.org/"
	mainSpace   = ` xmlns="` + schemas + `spreadsheetml/2006/main"`
	relations   = schemas + "officeDocument/2006/relationships"
	sheetEnd    = "</sheetData></worksheet>"
)

// The styles of cells. Numbers with n decimal places have placesStyle+n.
const (
	generalStyle = iota
	headerStyle
	nullRowStyle
	dateStyle
	timestampStyle
	fineTimestampStyle
	timeStyle
	fineTimeStyle
	placesStyle
)

func styles() string {
	codes := []string{nullRowFormat, "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "yyyy-mm-dd hh:mm:ss.000", "hh:mm:ss", "hh:mm:ss.000", "0"}
	for places := range shownDigits {
		codes = append(codes, "0."+strings.Repeat("0", places+1))
	}
	const firstCustom, xf = 164, `<xf numFmtId="%d" fontId="%d" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/>`
	formats, cells := "", fmt.Sprintf(xf+xf, 0, 0, 0, 1)
	for i, code := range codes {
		formats += fmt.Sprintf(`<numFmt numFmtId="%d" formatCode="%s"/>`, firstCustom+i, code)
		cells += fmt.Sprintf(xf, firstCustom+i, 0)
	}
	const font = `<sz val="11"/><name val="Calibri"/></font>`
	return fmt.Sprintf(`<styleSheet`+mainSpace+`><numFmts count="%d">%s</numFmts><fonts count="2"><font>`+font+`<font><b/>`+font+`</fonts>`+
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>`+
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>`+
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs><cellXfs count="%d">%s</cellXfs>`+
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`, len(codes), formats, len(codes)+2, cells)
}

// fixedParts gives the names and the XML of all parts but the sheet.
func fixedParts(sheetName string) [][2]string {
	const (
		list     = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
		relation = `<Relationship Id="rId%d" Type="` + relations + `/%s" Target="%s"/>`
		override = `<Override PartName="/%s" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.%s+xml"/>`
	)
	return [][2]string{
		{"[Content_Types].xml", fmt.Sprintf(`<Types xmlns="`+schemas+`package/2006/content-types">`+
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>`+
			`<Default Extension="xml" ContentType="application/xml"/>`+override+override+override+`</Types>`,
			"xl/workbook.xml", "sheet.main", sheetPart, "worksheet", "xl/styles.xml", "styles")},
		{"_rels/.rels", fmt.Sprintf(list+relation+`</Relationships>`, 1, "officeDocument", "xl/workbook.xml")},
		{"xl/workbook.xml", `<workbook` + mainSpace + ` xmlns:r="` + relations + `"><sheets><sheet name="` +
			html.EscapeString(sheetName) + `" sheetId="1" r:id="rId1"/></sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", fmt.Sprintf(list+relation+relation+`</Relationships>`, 1, "worksheet", "worksheets/sheet1.xml", 2, "styles", "styles.xml")},
		{"xl/styles.xml", styles()},
	}
}

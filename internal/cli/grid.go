package cli

import (
	"bufio"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"
)

// grid lays text out in columns.
type grid struct {
	rows   [][]string
	widths []int
	right  []bool
	// ruled says that the heading has been written.
	ruled bool
}

func newGrid(headings ...string) *grid {
	g := &grid{widths: make([]int, len(headings)), right: make([]bool, len(headings))}
	g.add(headings...)
	return g
}

func (g *grid) add(cells ...string) {
	const widest = 100 // a longer value is printed whole, but pushes no other aside
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = printable(cell)
		if !g.ruled {
			g.widths[i] = max(g.widths[i], min(runewidth.StringWidth(row[i]), widest))
		}
	}
	g.rows = append(g.rows, row)
}

// write prints the rows so far. Later ones keep to the same widths.
func (g *grid) write(to io.Writer) error {
	if !g.ruled {
		rule := make([]string, len(g.widths))
		for i, width := range g.widths {
			rule[i] = strings.Repeat("-", width)
		}
		g.rows, g.ruled = append([][]string{g.rows[0], rule}, g.rows[1:]...), true
	}
	out := bufio.NewWriter(to)
	for _, row := range g.rows {
		for i, cell := range row {
			if g.right[i] {
				row[i] = runewidth.FillLeft(cell, g.widths[i])
			} else {
				row[i] = runewidth.FillRight(cell, g.widths[i])
			}
		}
		_, _ = out.WriteString(strings.TrimRight(strings.Join(row, "  "), " ") + "\n")
	}
	g.rows = nil
	return out.Flush()
}

// print writes a list to standard output, where there is nobody to tell of a failure.
func (c *cli) print(g *grid) { _ = g.write(c.stdout) }

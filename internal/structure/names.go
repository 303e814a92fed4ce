package structure

import (
	"cmp"
	"fmt"
	"strings"

	"millrace/internal/table"
)

// namer keeps the source's names where the target has them free. The same source and target always give the same names.
type namer struct {
	*Copy
	// owners gives the table that a name belongs to, and chosen the name that this copy gave an object.
	owners map[slot]table.Name
	used   map[slot]bool
	chosen map[string]string
}

// slot is a name, in lower case, within a schema or a table.
type slot struct{ scope, name string }

func newNamer(c *Copy) namer {
	n := namer{c, map[slot]table.Name{}, map[slot]bool{}, map[string]string{}}
	for name, owner := range c.target.Names {
		n.owners[slot{name.Schema, strings.ToLower(name.Name)}] = owner
	}
	for _, t := range c.Tables {
		n.used[slot{t.to.Schema, strings.ToLower(t.to.Name)}] = true
		n.used[slot{t.to.Schema, strings.ToLower(t.to.Name) + "_pkey"}] = true
	}
	return n
}

// pick names the object id of a table. If local, the name need differ only from the table's other ones of that kind.
func (n namer) pick(t *Table, id, wanted string, local bool) string {
	id = fmt.Sprintf("%q %s", t.to, id)
	if name, ok := n.chosen[id]; ok {
		return name
	}
	scope := t.to.Schema
	if local {
		scope = id[:strings.LastIndexByte(id, '\x00')]
	}
	for try, name := 1, n.d.Fit(wanted); ; try++ {
		s := slot{scope, strings.ToLower(name)}
		if owner, taken := n.owners[s]; !n.used[s] && (!taken || owner == t.to) {
			n.used[s], n.chosen[id] = true, name
			return name
		}
		if name = n.d.Fit(t.to.Name + "_" + wanted); try > 1 {
			name = n.d.Fit(fmt.Sprintf("%s_%s_%d", t.to.Name, wanted, try))
		}
	}
}

func made(t *Table, columns []string, suffix string) string {
	return t.to.Name + "_" + strings.Join(columns, "_") + "_" + suffix
}

func (n namer) index(t *Table, index table.Index) string {
	return n.pick(t, "index\x00"+index.Name+index.Definition, cmp.Or(index.Name, made(t, index.Columns, "key")), n.ddl.LocalIndexNames)
}

func (n namer) key(t *Table, key table.Reference) string {
	return n.pick(t, fmt.Sprint("key\x00", key.Name, key.ForeignKey), cmp.Or(key.Name, made(t, key.Columns, "fkey")), n.ddl.LocalKeyNames)
}

func (n namer) sequence(t *Table, column string, s *table.Sequence) table.Name {
	wanted := s.Name.Name
	if wanted == "" || t.to.Name != t.From.Name {
		wanted = made(t, []string{column}, "seq")
	}
	return table.Name{Schema: t.to.Schema, Name: n.pick(t, "sequence\x00"+column, wanted, false)}
}

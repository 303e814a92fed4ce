package template

import "slices"

// This file has the methods of lists, maps and iterators.

func ofLists() map[string]method {
	find := func(c invocation) int {
		return slices.IndexFunc(c.object().items, func(item any) bool { c.spend(c.n, 2); return c.equal(c.n, item, c.args[0]) })
	}
	insert := func(c invocation, at int, items ...any) any {
		o := c.object()
		c.checkItems(c.n, len(o.items)+len(items))
		c.spend(c.n, itemWork*len(items)+len(o.items)-at)
		o.items = slices.Insert(o.items, at, items...)
		return true
	}
	return map[string]method{
		"get":      {1, 1, func(c invocation) any { return c.object().items[c.at(0, len(c.object().items)-1)] }},
		"contains": {1, 1, func(c invocation) any { return find(c) >= 0 }},
		"indexOf":  {1, 1, func(c invocation) any { return int32(find(c)) }},
		"iterator": {0, 0, func(c invocation) any { return c.list(cursorKind, slices.Clone(c.object().items)) }},
		"toArray":  {0, 1, func(c invocation) any { return c.list(arrayKind, slices.Clone(c.object().items)) }},
		"addAll":   {1, 1, func(c invocation) any { return insert(c, len(c.object().items), spread(c.args)...) }},
		"add": {1, 2, func(c invocation) any {
			if len(c.args) == 2 {
				return insert(c, c.at(0, len(c.object().items)), c.args[1])
			}
			return insert(c, len(c.object().items), c.args[0])
		}},
		"set": {2, 2, func(c invocation) any {
			item := &c.object().items[c.at(0, len(c.object().items)-1)]
			old := *item
			*item = c.args[1]
			return old
		}},
		"remove": {1, 1, func(c invocation) any {
			o, i := c.object(), find(c)
			var result any = i >= 0
			if _, byIndex := c.args[0].(int32); byIndex {
				i = c.at(0, len(o.items)-1)
				result = o.items[i]
			}
			if i >= 0 {
				c.spend(c.n, len(o.items)-i)
				o.items = slices.Delete(o.items, i, i+1)
			}
			return result
		}},
	}
}

// keyOf gives a comparable form of a map's key.
func (m *machine) keyOf(n *node, value any) any {
	switch v := value.(type) {
	case str:
		m.spend(n, 2*len(v))
		return v.String()
	case char:
		return v.unit
	}
	return value
}

func (m *machine) put(n *node, o *object, key, value any) (old any) {
	if i, ok := o.places[m.keyOf(n, key)]; ok {
		old, o.items[i] = o.items[i], value
		return old
	}
	m.spend(n, 8*itemWork)
	o.places[m.keyOf(n, key)], o.keys, o.items = len(o.keys), append(o.keys, key), append(o.items, value)
	return nil
}

func ofMaps() map[string]method {
	get := func(c invocation) any {
		if i, ok := c.object().places[c.keyOf(c.n, c.args[0])]; ok {
			return c.object().items[i]
		}
		return append(c.args, nil)[1]
	}
	return map[string]method{
		"get":          {1, 1, get},
		"getOrDefault": {2, 2, get},
		"put":          {2, 2, func(c invocation) any { return c.put(c.n, c.object(), c.args[0], c.args[1]) }},
		"containsKey":  {1, 1, func(c invocation) any { _, ok := c.object().places[c.keyOf(c.n, c.args[0])]; return ok }},
		"putAll": {1, 1, func(c invocation) any {
			from, ok := c.args[0].(*object)
			if !ok || from.kind != mapKind {
				c.fail("putAll needs a map, not %s", describe(c.args[0]))
			}
			for i, key := range from.keys {
				c.step(c.n)
				c.put(c.n, c.object(), key, from.items[i])
			}
			return nil
		}},
		"keySet": {0, 0, func(c invocation) any { return c.list(listKind, slices.Clone(c.object().keys)) }},
		"values": {0, 0, func(c invocation) any { return c.list(listKind, slices.Clone(c.object().items)) }},
		"remove": {1, 1, func(c invocation) any {
			o, old := c.object(), get(c)
			keys, items := o.keys, o.items
			o.keys, o.items, o.places = nil, nil, map[any]int{}
			for i, key := range keys {
				if c.keyOf(c.n, key) != c.keyOf(c.n, c.args[0]) {
					c.put(c.n, o, key, items[i])
				}
			}
			return old
		}},
	}
}

// ofCursors gives the methods of an Iterator and a StringTokenizer, whose items are those still to come.
func ofCursors() map[string]method {
	more := method{0, 0, func(c invocation) any { return len(c.object().items) > 0 }}
	next := method{0, 0, func(c invocation) any {
		o := c.object()
		if len(o.items) == 0 {
			c.fail("%s is called when nothing is left", c.n.name)
		}
		item := o.items[0]
		o.items = o.items[1:]
		return item
	}}
	return map[string]method{"hasNext": more, "hasMoreTokens": more, "next": next, "nextToken": next,
		"countTokens": {0, 0, func(c invocation) any { return int32(len(c.object().items)) }}}
}

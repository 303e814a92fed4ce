package project

import (
	"maps"
	"slices"
	"strings"
)

// checkUses reports each name that nothing declares.
func (l *loader) checkUses(p *Project) {
	known := map[string][]string{"job": p.JobNames(), "mapping": slices.Sorted(maps.Keys(p.Mappings))}
	for _, d := range l.files {
		for _, u := range d.uses {
			name := u.name.Value
			_, found := slices.BinarySearch(known[u.what], name)
			switch {
			case found || len(d.faults) > maxFaults:
			case u.what == "connection":
				if !p.unreadable && !p.HasConnection(name) {
					d.add(p.unknownConnection(u.name))
				}
			case l.jobs[name] != nil:
				d.errorf(u.name.Pos, "%q is not a %s", name, u.what).Hintf("it is %s", l.jobs[name].file)
			default:
				d.errorf(u.name.Pos, "unknown %s %q", u.what, name).Suggest(name, known[u.what])
			}
		}
	}
}

func (l *loader) checkCycles(p *Project) {
	isPackage := func(name string) bool { return p.Packages[name] != nil }
	notPackage := func(name string) bool { return !isPackage(name) }
	l.findCycles(p, "job", isPackage, "packages run each other")
	l.findCycles(p, "mapping", notPackage, "mappings inline each other")
	l.findCycles(p, "job", notPackage, "jobs depend on each other")
}

// findCycles follows one kind of use among some of the jobs, and reports the use that closes each cycle.
func (l *loader) findCycles(p *Project, what string, among func(name string) bool, problem string) {
	var trail []string
	onTrail, seen := map[string]int{}, map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		d := l.jobs[name]
		if d == nil || seen[name] || !among(name) {
			return
		}
		seen[name], onTrail[name], trail = true, len(trail), append(trail, name)
		for _, u := range d.uses {
			if u.what != what {
				continue
			}
			if start, closes := onTrail[u.name.Value]; closes {
				d.errorf(u.name.Pos, "%s in a cycle: %s -> %s", problem, strings.Join(trail[start:], " -> "), u.name.Value)
			}
			visit(u.name.Value)
		}
		delete(onTrail, name)
		trail = trail[:len(trail)-1]
	}
	for _, name := range p.JobNames() {
		visit(name)
	}
}

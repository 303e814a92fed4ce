package template

import "testing"

// KnownStretches previews a program that has only build tags, and gives the texts around what is left open.
func KnownStretches(t *testing.T, s *Scope, p *Program, env Env) []string {
	m := &machine{Scope: s, env: env, stage: Build, preview: &preview{}}
	if err := m.run(p); err != nil {
		t.Fatal(err)
	}
	if shown := show(m.out); shown != p.Built {
		t.Fatalf("the scenario shows %q, not %q", p.Built, shown)
	}
	stretches := []string{""}
	for i, c := range m.out {
		if c.kind == hole || c.kind == gap {
			stretches = append(stretches, "")
		} else {
			stretches[len(stretches)-1] += show(m.out[i : i+1])
		}
	}
	return stretches
}

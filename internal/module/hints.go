package module

import (
	"millrace/internal/hint"
	"millrace/internal/template"
)

func init() {
	methods["hint"] = method{most: 1, stage: template.Task, why: "hints are read as each task starts",
		answer: func(h *Host, args []string) (template.Value, error) {
			slot := append(args, "")[0]
			if h.Step.BeforeTasks {
				return template.Data(hint.Mark(slot)), nil
			}
			return template.Data(h.Step.Hints.Slot(slot)), nil
		}}
}

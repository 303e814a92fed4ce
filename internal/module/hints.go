package module

import "millrace/internal/template"

func init() {
	methods["hint"] = method{most: 1, stage: template.Task, why: "hints are read as each task starts",
		answer: func(h *Host, args []string) (template.Value, error) {
			return template.Data(h.Step.Hints.Slot(append(args, "")[0])), nil
		}}
}

package hint

import "strconv"

// Any stands for every job, or every task.
const Any = "*"

// Row is a row of the hints table. NULL is given as "".
type Row struct {
	Job         string `json:"job"`
	Task        string `json:"task"`
	Hint        string `json:"hint"`
	Module      string `json:"module,omitempty"`
	TaskOrder   string `json:"task_order,omitempty"`
	Slot        string `json:"slot,omitempty"`
	Order       string `json:"hint_order,omitempty"`
	Environment string `json:"environment,omitempty"`
	ExpiresAt   string `json:"expires_at,omitempty"`
	Expired     bool   `json:"expired,omitempty"`
}

// InJob reports whether a row is in force for a job, which may have a module.
func (r Row) InJob(job, module, environment string) bool {
	return !r.Expired && (r.Job == job || r.Job == Any) && unsetOr(r.Module, module) && unsetOr(r.Environment, environment)
}

// OnTask reports whether a row is for a task. Its order counts from 1, and is 0 for one that no file lists.
func (r Row) OnTask(name string, order int) bool {
	return (r.Task == name || r.Task == Any) && unsetOr(r.TaskOrder, strconv.Itoa(order))
}

func unsetOr(value, wanted string) bool { return value == "" || value == wanted }

// Parse reads the row's hint.
func (r Row) Parse() (Hint, error) {
	h, err := Parse(r.Hint)
	h.Slot = r.Slot
	return h, err
}

package duck

import (
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"millrace/internal/diag"
)

const (
	limitVariable = "MILLRACE_MEMORY_LIMIT"
	leanLimit     = 96 << 20
	leanThreads   = 2
	smallestLimit = 32 << 20
)

// budget decides how much memory the engine may use.
type budget struct {
	full  int64 // bytes
	lean  bool
	roomy int // callers who need the full limit just now
}

// Lean readies the engine for plain copies, which need little memory however many rows they move.
func (e *Engine) Lean() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.memory.lean = true
	// A limit below what is in use is refused, and the old one stands.
	_ = e.applyBudget()
}

// Roomy suspends Lean until done is called, for work whose memory cannot spill, such as an index.
func (e *Engine) Roomy() (done func()) {
	change := func(by int) {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.memory.roomy += by; e.memory.lean {
			_ = e.applyBudget()
		}
	}
	change(1)
	return func() { change(-1) }
}

func (e *Engine) applyBudget() error {
	if e.admin == nil {
		return nil
	}
	limit, threads := e.memory.full, runtime.GOMAXPROCS(0)
	if e.memory.lean {
		threads = min(threads, leanThreads)
		if e.memory.roomy == 0 {
			limit = min(limit, leanLimit)
		}
	}
	_, err := e.admin.Exec(context.Background(), fmt.Sprintf("set threads = %d; set memory_limit = '%dB'", threads, limit))
	return err
}

func (b *budget) read() error {
	text := os.Getenv(limitVariable)
	if text == "" {
		b.full = max(machineMemory()/4, 2*leanLimit)
		return nil
	}
	if b.full = parseSize(text); b.full < smallestLimit {
		return diag.Usagef(diag.Pos{}, "%s is %q, which is not a size of 32MiB or more", limitVariable, text).
			Hintf("write it like 512MB or 4GiB")
	}
	return nil
}

// parseSize gives the bytes in a size such as 1.5GB or 512MiB, or 0.
func parseSize(text string) int64 {
	match := regexp.MustCompile(`^(\d{1,6}(?:\.\d+)?) ?([KMGT])(I?)B$`).FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return 0
	}
	size, _ := strconv.ParseFloat(match[1], 64)
	step := 1000.0
	if match[3] != "" {
		step = 1024
	}
	for range strings.Index("KMGT", match[2]) + 1 {
		size *= step
	}
	return int64(size)
}

// machineMemory gives the least of the machine's memory and the limits of this process's control groups.
func machineMemory() int64 {
	least := physicalMemory()
	files := []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		group, ok := strings.CutPrefix(strings.TrimSpace(line), "0::/")
		for ; ok && group != "" && group != "."; group = path.Dir(group) {
			files = append(files, path.Join("/sys/fs/cgroup", group, "memory.max"))
		}
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, limit)
		}
	}
	return least
}

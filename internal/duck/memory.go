package duck

import (
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"millrace/internal/diag"
)

const (
	limitVariable = "MILLRACE_MEMORY_LIMIT"
	smallestLimit = 32 << 20
)

// memoryLimit gives the bytes that the engine may hold before it spills.
func memoryLimit() (int64, error) {
	text := os.Getenv(limitVariable)
	if text == "" {
		return max(machineMemory()/4, smallestLimit), nil
	}
	if limit := parseSize(text); limit >= smallestLimit {
		return limit, nil
	}
	return 0, diag.Usagef(diag.Pos{}, "%s is %q, which is not a size of 32MiB or more", limitVariable, text).
		Hintf("write it like 512MB or 4GiB")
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

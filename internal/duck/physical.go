package duck

// #include <unistd.h>
import "C"

func physicalMemory() int64 {
	return int64(C.sysconf(C._SC_PHYS_PAGES)) * int64(C.sysconf(C._SC_PAGESIZE))
}

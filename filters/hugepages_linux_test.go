package filters

import (
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestLargeArrayIsPopulatedOnceItIsInUse(t *testing.T) {
	const hugePages = 16
	touched := func(pages uint64) array {
		a, err := newArray(hugePages * hugePageSize)
		if err != nil {
			t.Fatal(err)
		}
		for page := range pages {
			a.touch(page * PageSize)
			a.data[page*PageSize] = 1
		}
		return a
	}
	endIsResident := func(a array) bool {
		var resident byte
		_, _, _ = unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&a.data[len(a.data)-hugePageSize])), 1, uintptr(unsafe.Pointer(&resident)))
		return resident&1 != 0
	}
	sparse := touched(hugePages/populateShare - 1)
	defer sparse.release()
	for range hugePages {
		view := new(frozenArray)
		sparse.pages.attach(view)
		sparse.pages.detach(view)
		sparse.touch(0)
	}
	busy, gone := touched(hugePages/populateShare), touched(hugePages/populateShare)
	defer busy.release()
	if gone.release(); !populate(sparse.data) {
		t.Skip("this kernel cannot populate memory")
	}
	for deadline := time.Now().Add(time.Minute); !endIsResident(busy); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the array in use was not populated")
		}
	}
	if endIsResident(sparse) || busy.data[0] != 1 {
		t.Error("the sparse array was populated, or a write was lost")
	}
}

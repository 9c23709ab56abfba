//go:build !purego

#include "textflag.h"

// func prefetch(data []byte, offsets []uint64)
TEXT ·prefetch(SB), NOSPLIT, $0-48
	MOVQ  data_base+0(FP), AX
	MOVQ  offsets_base+24(FP), SI
	MOVQ  offsets_len+32(FP), CX
	TESTQ CX, CX
	JZ    done

next:
	MOVQ       (SI), DX
	PREFETCHT0 (AX)(DX*1)
	PREFETCHT0 7(AX)(DX*1)
	ADDQ       $8, SI
	DECQ       CX
	JNZ        next

done:
	RET

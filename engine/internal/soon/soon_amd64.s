//go:build !purego

#include "textflag.h"

#define EACH_PLACE(PREFETCH) \
	MOVQ  places_base+0(FP), SI; \
	MOVQ  places_len+8(FP), CX;  \
	JMP   test;                  \
next:                            \
	MOVQ  (SI), DX;              \
	PREFETCH;                    \
	ADDQ  $8, SI;                \
test:                            \
	DECQ  CX;                    \
	JGE   next;                  \
	RET

// The assembler has no PREFETCHW (DX).
#define PREFETCHW_DX BYTE $0x0f; BYTE $0x0d; BYTE $0x0a

// func Read(places Places)
TEXT ·Read(SB), NOSPLIT, $0-24
	EACH_PLACE(PREFETCHT0 (DX))

// func Write(places Places)
TEXT ·Write(SB), NOSPLIT, $0-24
	EACH_PLACE(PREFETCHW_DX)

//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// WORDS turns the buckets in b into their words.
#define WORDS(b) \
	VPMULUDQ   Y11, b, b           \
	VPSRLQ     $3, b, Y2           \
	VPCMPEQQ   Y3, Y3, Y3          \
	VPXOR      Y4, Y4, Y4          \
	VPGATHERQQ Y3, (SI)(Y2*1), Y4  \
	VPAND      Y6, b, b            \
	VPSRLVQ    b, Y4, b

// UNEQUAL sets the top bit of each lane of w that differs from Y2.
#define UNEQUAL(w) \
	VPXOR  Y2, w, w    \
	VPAND  Y14, w, Y3  \
	VPADDQ Y14, Y3, Y3 \
	VPOR   Y3, w, w

// func probe(t *table, r *roots, hashes *[chunkSize]uint64, n int) uint64
TEXT ·probe(SB), NOSPLIT, $0-40
	MOVQ t+0(FP), DI
	MOVQ r+8(FP), BX
	MOVQ hashes+16(FP), DX
	MOVQ n+24(FP), CX
	MOVQ (table_slots+array_data)(DI), SI
	XORL AX, AX

	VPBROADCASTQ table_baseBuckets(DI), Y8
	VPBROADCASTQ table_shiftMask(DI), Y9
	VPBROADCASTQ table_buckets(DI), Y10
	VPBROADCASTQ table_bucketBits(DI), Y11
	VPBROADCASTQ table_widthMask(DI), Y12
	VPBROADCASTQ table_laneOnes(DI), Y13
	VPBROADCASTQ table_laneLow(DI), Y14
	VPBROADCASTQ table_laneHigh(DI), Y5
	VPSRLQ       $32, Y13, Y7
	VPCMPEQQ     Y6, Y6, Y6
	VPSRLQ       $61, Y6, Y6               // 7
	VPXOR        Y15, Y15, Y15

next:
	SUBQ $const_probeWidth, CX

	// Y0 is the first bucket, and Y1 its mirror.
	VPAND    (DX)(CX*8), Y9, Y0
	VPMULUDQ Y8, Y0, Y0
	VPADDQ   roots_bucketBase(BX)(CX*8), Y0, Y0
	VPAND    roots_offsetSteps(BX)(CX*8), Y9, Y1
	VPMULUDQ Y8, Y1, Y1
	VPADDQ   roots_offsetBase(BX)(CX*8), Y1, Y1
	VPSUBQ   Y0, Y1, Y1
	VPCMPGTQ Y1, Y15, Y2
	VPAND    Y10, Y2, Y2
	VPADDQ   Y2, Y1, Y1
	WORDS(Y0)
	WORDS(Y1)

	// Y2 has the fingerprint in every lane.
	VPAND    roots_extension(BX)(CX*8), Y12, Y2
	VPOR     roots_core(BX)(CX*8), Y2, Y2
	VPMULUDQ Y7, Y2, Y3
	VPSLLQ   $32, Y3, Y3
	VPMULUDQ Y13, Y2, Y2
	VPADDQ   Y3, Y2, Y2
	UNEQUAL(Y0)
	UNEQUAL(Y1)

	VPAND     Y1, Y0, Y0
	VPANDN    Y5, Y0, Y0
	VPCMPEQQ  Y15, Y0, Y0
	VMOVMSKPD Y0, R8
	SHLQ      $const_probeWidth, AX
	ORQ       R8, AX
	TESTQ     CX, CX
	JNZ       next

	VZEROUPPER
	MOVQ AX, ret+32(FP)
	RET

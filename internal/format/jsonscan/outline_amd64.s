#include "go_asm.h"
#include "textflag.h"

// outline walks a flat record as a series of members. A member is a step, which is all the text
// before a value (such as `,"amount": `, see object.go), and then that value. It converts nothing:
// it checks the syntax and stores each value's span, for run.go to convert a column at a time.
// At anything unusual it jumps to stop, and the record goes to Append, which also words any error.
//
// For each record, by label:
//
//  1. record: stop unless there is padding behind the record, starting with a control character.
//     Then every scan below ends by itself, and none needs a bounds check.
//  2. commas: list the offsets of the commas, 64 bytes at a time. See ENDED for why.
//  3. member: compare the next 32 bytes with the step that followed the previous one last time.
//     One match checks the comma, the key, the colon and the spaces, and gives the value's slot.
//     If it fails (unpredicted), try a closing brace, the step that followed the time before, and
//     a hash chain of all known steps. One found there becomes the prediction (learn).
//  4. matched: stop if a wanted field comes twice. SEEN has a bit for each, modulo 64.
//  5. value: find the value's end by its first byte.
//     - plain: a string ends at the first quote, backslash, control or non-ASCII byte, found 32 bytes
//       at a time. If that is no quote, rough goes on, steps over escapes, and widens the span
//       roughText, whose escapes and UTF-8 are checked in Go.
//     - unquoted: a number ends at the first byte outside "-./0-9". The mask of its other bytes than
//       digits must show, after any sign, at most one: a point with digits on both sides.
//     - literal: true, false and null are one masked 8-byte compare. A bracket or a brace fails it.
//  6. closed: the brace must be the last byte. Count the record, and move to the next row of spans.
//
// What follows a value is never checked with it: it must be the start of a step, or the brace.
// FuzzRunsAgainstAppend holds the result to Append's, and bounds_test.go the loads to the padding.

// Bits 3 and 4 of a literal's first byte pick its entry: the text, with its length in the top byte.
DATA literals<>+0(SB)/8, $"false\x00\x00\x05"
DATA literals<>+8(SB)/8, $"null\x00\x00\x00\x04"
DATA literals<>+16(SB)/8, $"true\x00\x00\x00\x04"
DATA literals<>+24(SB)/8, $"true\x00\x00\x00\x04"
GLOBL literals<>(SB), RODATA|NOPTR, $32

// RECORDS points at the current record's slice header, and BYTES and LENGTH are its text. AT is the offset
// reached in it. ROW is its row of spans, SLOT the value's offset in that, and COMMA the place in the list.
#define RECORDS R8
#define COMMA R9
#define DIGITS R10
#define OTHERS R15
#define LITERALS R11
#define LENGTH R12
#define SEEN R13
#define SLOT R14
#define BYTES BX
#define AT SI
#define ROW DI
#define PREVIOUS DX
#define STEP CX

#define COMMAS Y6
#define QUOTES Y8
#define BACKSLASHES Y9
#define SPACES Y10
#define LAST_CONTROLS Y11
#define DIGIT_SHIFT Y12
#define DIGIT_LAST Y13
#define NUMBER_SHIFT Y14
#define NUMBER_LAST Y7

#define FILL(value, x, y) MOVL value, AX; VMOVD AX, x; VPBROADCASTB x, y

// MATCH sets the zero flag if Y0 starts with STEP's text.
#define MATCH \
	VPCMPEQB  (step_landmark+landmark_head)(STEP), Y0, Y1; \
	VPMOVMSKB Y1, AX; \
	ANDNQ     (step_landmark+landmark_mask)(STEP), AX, AX

// STOPS adds the quotes and backslashes of Y0 to the bytes marked in Y1, and leaves a bit for each in AX.
#define STOPS \
	VPCMPEQB  Y0, QUOTES, Y2; \
	VPCMPEQB  Y0, BACKSLASHES, Y3; \
	VPOR      Y2, Y3, Y2; \
	VPOR      Y1, Y2, Y1; \
	VPMOVMSKB Y1, AX

// OUTSIDE sets a bit in mask for each byte of Y0 that is not in a range. Adding
// shift moves the range to the bottom of the signed bytes, where it ends at last.
#define OUTSIDE(shift, last, mask) \
	VPADDB    Y0, shift, Y1; \
	VPCMPGTB  last, Y1, Y1; \
	VPMOVMSKB Y1, mask

// NOTE moves the first comma in AX to the list.
#define NOTE(offset) \
	TZCNTQ AX, CX; \
	ADDL   AT, CX; \
	MOVL   CX, offset(COMMA); \
	BLSRQ  AX, AX

// ENDED closes a value. When it ends at the next comma of the list, AT is loaded
// from there: the same number, but one that the processor has without waiting for
// the value to be scanned. The list never decides anything.
#define ENDED \
	MOVL AT, span_end(ROW)(SLOT*1); \
	CMPL AT, (COMMA); \
	JNE  elsewhere; \
	MOVL (COMMA), AT; \
	ADDQ $4, COMMA; \
	JMP  member

// A control character follows the record and stops every token, so AT never
// passes LENGTH, and no load passes the padding.
//
// The frame lists the offsets of the commas in the record's first 1024 bytes.
//
// func outline(root *node, records [][]byte, spans *span, width int) int
TEXT ·outline(SB), 0, $4352-56
	MOVQ records_base+8(FP), RECORDS
	MOVQ spans+32(FP), ROW
	LEAQ literals<>(SB), LITERALS
	MOVQ $0, ret+48(FP)
	FILL($0x2c, X6, COMMAS)
	FILL($0x22, X8, QUOTES)
	FILL($0x5c, X9, BACKSLASHES)
	FILL($0x20, X10, SPACES)
	FILL($0x1f, X11, LAST_CONTROLS)
	FILL($(0x80-0x30), X12, DIGIT_SHIFT)
	FILL($(0x80+0x39-0x30), X13, DIGIT_LAST)
	FILL($(0x80-0x2d), X14, NUMBER_SHIFT)
	FILL($(0x80+0x39-0x2d), X7, NUMBER_LAST)

record:
	MOVQ ret+48(FP), AX
	CMPQ AX, records_len+16(FP)
	JGE  stop
	MOVQ 0(RECORDS), BYTES
	MOVQ 8(RECORDS), LENGTH
	MOVQ 16(RECORDS), AX
	SUBQ LENGTH, AX
	CMPQ AX, $const_Padding
	JLT  stop
	CMPQ LENGTH, $const_longestOutlined
	JGT  stop
	CMPB (BYTES)(LENGTH*1), $0x20
	JAE  stop
	XORL    AT, AT
	MOVQ    SP, COMMA
	MOVL    $1024, SEEN
	CMPQ    LENGTH, SEEN
	CMOVQLT LENGTH, SEEN
	SUBQ    $32, SEEN
	JLT     listed

commas:
	VPCMPEQB  (BYTES)(AT*1), COMMAS, Y0
	VPCMPEQB  32(BYTES)(AT*1), COMMAS, Y1
	VPMOVMSKB Y0, AX
	VPMOVMSKB Y1, CX
	SHLQ      $32, CX
	ORQ       CX, AX
	POPCNTQ   AX, DX
	LEAQ      (COMMA)(DX*4), DX

moreCommas:
	NOTE(0)
	NOTE(4)
	NOTE(8)
	NOTE(12)
	NOTE(16)
	LEAQ 20(COMMA), COMMA
	JNE  moreCommas
	MOVQ DX, COMMA
	ADDQ $64, AT
	CMPQ AT, SEEN
	JLE  commas

listed:
	MOVL $-1, (COMMA)
	MOVQ SP, COMMA
	XORL AT, AT
	XORL SEEN, SEEN
	MOVQ root+0(FP), AX
	MOVQ node_start(AX), PREVIOUS

member:
	VMOVDQU (BYTES)(AT*1), Y0
	MOVQ    step_next(PREVIOUS), STEP
	MATCH
	JNE     unpredicted

matched:
	MOVQ  STEP, PREVIOUS
	ADDQ  (step_text+8)(STEP), AT
	MOVQ  (step_landmark+landmark_slot)(STEP), SLOT
	MOVQ  (step_landmark+landmark_bit)(STEP), AX
	TESTQ AX, SEEN
	JNE   stop
	ORQ   AX, SEEN

value:
	MOVL    AT, span_start(ROW)(SLOT*1)
	MOVBLZX (BYTES)(AT*1), AX
	CMPL    AX, $0x22
	JNE     unquoted

plain:
	// As signed bytes, those past ASCII are below the space too.
	VMOVDQU  1(BYTES)(AT*1), Y0
	VPCMPGTB Y0, SPACES, Y1
	STOPS
	TESTL    AX, AX
	JEQ      morePlain
	TZCNTL   AX, AX
	LEAQ     2(AT)(AX*1), AT
	CMPB     -1(BYTES)(AT*1), $0x22
	JNE      firstRough
	ENDED

morePlain:
	ADDQ $32, AT
	JMP  plain

unquoted:
	CMPL AX, $0x39
	JA   literal
	CMPL AX, $0x20
	JEQ  space

	// The end is found first and the checks lag behind, so the next member need
	// not wait for them. Whatever else follows, such as an exponent, matches no step.
	VMOVDQU (BYTES)(AT*1), Y0
	OUTSIDE(NUMBER_SHIFT, NUMBER_LAST, CX)
	OUTSIDE(DIGIT_SHIFT, DIGIT_LAST, OTHERS)
	LEAQ    (BYTES)(AT*1), DIGITS
	TZCNTL  CX, CX
	ADDQ    CX, AT
	CMPL    AX, $0x2d
	SETEQ   AX                             // AX is now the length of the sign.
	ADDQ    AX, DIGITS
	SUBL    AX, CX
	SHRXL   AX, OTHERS, OTHERS
	TESTL   $1, OTHERS
	JNE     stop
	MOVWLZX (DIGITS), AX
	ANDL    $0xf0ff, AX
	CMPL    AX, $0x3030                    // A leading zero.
	JEQ     stop
	BZHIL   CX, OTHERS, OTHERS
	JEQ     ended
	TZCNTL  OTHERS, AX
	CMPB    (DIGITS)(AX*1), $0x2e
	JNE     stop
	BLSRL   OTHERS, OTHERS
	JNE     stop
	INCL    AX
	CMPL    AX, CX                         // No digit after the point.
	JEQ     stop

ended:
	ENDED

elsewhere:
	JB   member
	ADDQ $4, COMMA
	JMP  ended

literal:
	ANDL    $0x18, AX
	MOVBLZX 7(LITERALS)(AX*1), CX
	MOVQ    (LITERALS)(AX*1), AX
	XORQ    (BYTES)(AT*1), AX
	ADDQ    CX, AT
	SHLL    $3, CX
	BZHIQ   CX, AX, AX
	JNE     stop
	ENDED

space:
	INCQ AT
	JMP  value

firstRough:
	DECQ AT
	CMPL (const_roughText*const_spanSize+span_start)(ROW), $0
	JNE  rough
	MOVL AT, (const_roughText*const_spanSize+span_start)(ROW)

rough:
	VMOVDQU  (BYTES)(AT*1), Y0
	VPMINUB  LAST_CONTROLS, Y0, Y1
	VPCMPEQB Y0, Y1, Y1
	STOPS
	TZCNTL   AX, AX
	LEAQ     (AT)(AX*1), AT
	JCS      rough                  // None of the 32 is a stop.
	MOVBLZX  (BYTES)(AT*1), AX
	INCQ     AT
	CMPL     AX, $0x22
	JEQ      roughEnded
	CMPL     AX, $0x5c
	JNE      stop
	CMPB     (BYTES)(AT*1), $0x20
	JB       stop
	INCQ     AT
	JMP      rough

roughEnded:
	MOVL AT, (const_roughText*const_spanSize+span_end)(ROW)
	JMP  ended

unpredicted:
	// An opening brace comes at the start, and only there.
	MOVL  (BYTES)(AT*1), OTHERS
	CMPB  OTHERS, $0x7b
	SETEQ AX
	TESTQ AT, AT
	SETEQ CX
	CMPB  AX, CX
	JNE   stop
	CMPB  OTHERS, $0x7d
	JEQ   closed
	MOVQ  step_other(PREVIOUS), STEP
	MATCH
	JEQ   matched
	IMULL $const_scatter, OTHERS
	SHRL  $(32-const_chainBits), OTHERS
	MOVQ  root+0(FP), AX
	MOVQ  node_chains(AX), AX
	MOVQ  (AX)(OTHERS*8), STEP

chain:
	TESTQ STEP, STEP
	JEQ   stop
	MATCH
	JEQ   learn
	MOVQ  (step_landmark+landmark_sibling)(STEP), STEP
	JMP   chain

learn:
	// These need no write barrier: the node's map keeps every step alive.
	MOVQ step_next(PREVIOUS), AX
	MOVQ AX, step_other(PREVIOUS)
	MOVQ STEP, step_next(PREVIOUS)
	JMP  matched

closed:
	INCQ AT
	CMPQ AT, LENGTH
	JNE  stop
	INCQ ret+48(FP)
	ADDQ $24, RECORDS
	MOVQ width+40(FP), AX
	LEAQ (ROW)(AX*8), ROW
	JMP  record

stop:
	VZEROUPPER
	RET

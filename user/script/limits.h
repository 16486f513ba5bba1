/* The stated limits of a script; docs/trace.md lists them for users. */
#pragma once

#define SCRIPT_MAX_BYTES (64 * 1024)
#define SCRIPT_MAX_DEPTH 200
#define SCRIPT_MAX_BLOCKS 64
#define SCRIPT_MAX_SITES 1024
/* A BPF program may use 64 maps, and the unwinder needs its share. */
#define SCRIPT_MAX_MAPS 24
#define SCRIPT_MAX_KEYS 8
#define SCRIPT_MAX_ENTRIES (1 << 24)
#define SCRIPT_MAX_KEY_BYTES 2048
#define SCRIPT_MAX_VARIABLES 512
#define SCRIPT_MAX_ELEMENTS 32 /* of a tuple */
#define SCRIPT_MAX_TUPLE_DEPTH 8
#define SCRIPT_MAX_ARGUMENTS 32
#define SCRIPT_MAX_STRING 1024
#define SCRIPT_MAX_BUCKETS 1000
#define SCRIPT_MAX_FRAME_BYTES (16 * 1024)
/* Jumps have 16-bit offsets, and the verifier keeps at most 8,192 branches pending. */
#define SCRIPT_MAX_INSNS 30000
#define SCRIPT_MAX_BRANCHES 4000

/* For each of the two kinds of macro: how deep they expand, and to how many tokens in all. */
#define SCRIPT_MAX_MACRO_DEPTH 32
#define SCRIPT_MAX_TOKENS 200000
#define SCRIPT_MAX_PARAMETERS 16 /* of a macro */

/* A loop is a BPF function. A call chain has at most 8 of those, and a program 256. */
#define SCRIPT_MAX_LOOP_DEPTH 4
#define SCRIPT_MAX_LOOPS 32
#define SCRIPT_MAX_TURNS (1 << 20) /* of all loops, in one run of a block */
#define SCRIPT_MAX_UNROLL 100
#define SCRIPT_MAX_JOINED 32
#define SCRIPT_MAX_JOINED_BYTES 4096
#define SCRIPT_MAX_HIST_BITS 5

#define SCRIPT_DEFAULT_CAT_BYTES 10240
#define SCRIPT_DEFAULT_STRING 256
#define SCRIPT_DEFAULT_ENTRIES 32768
#define SCRIPT_KSTACK_FRAMES 127

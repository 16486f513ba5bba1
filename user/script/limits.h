/* The stated limits of a script; docs/trace.md lists them for users. */
#pragma once

#define SCRIPT_MAX_BYTES (64 * 1024)
#define SCRIPT_MAX_DEPTH 200
#define SCRIPT_MAX_BLOCKS 64
#define SCRIPT_MAX_SITES 1024
/* A BPF program may use 64 maps, and the unwinder needs its share. */
#define SCRIPT_MAX_MAPS 24
#define SCRIPT_MAX_KEYS 8
#define SCRIPT_MAX_KEY_BYTES 2048
#define SCRIPT_MAX_VARIABLES 128
#define SCRIPT_MAX_ARGUMENTS 32
#define SCRIPT_MAX_STRING 1024
#define SCRIPT_MAX_BUCKETS 1000
#define SCRIPT_MAX_FRAME_BYTES (16 * 1024)
/* Jumps have 16-bit offsets, and the verifier keeps at most 8,192 branches pending. */
#define SCRIPT_MAX_INSNS 30000
#define SCRIPT_MAX_BRANCHES 4000

#define SCRIPT_DEFAULT_STRING 256
#define SCRIPT_DEFAULT_ENTRIES 32768
#define SCRIPT_KSTACK_FRAMES 127

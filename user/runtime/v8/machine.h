/* What the V8 runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "runtime/v8/build.h"

/* The variable that a one-line getter at `address` returns or reads, or 0. */
u64 v8_getter_variable(struct object *object, const u8 *code, size_t size, u64 address);

/* Tries the offsets on the interpreter's entry among the builtins. What does not fit, or NULL. */
const char *v8_check_interpreter(const struct v8_build *build, const u8 *builtins, size_t size);

/* Whether the padding before `offset` in the builtins shows that one of them starts there. */
bool v8_is_builtin_start(const u8 *builtins, size_t offset);

/* The number of the exit to the deoptimiser that lies `distance` bytes after the first. */
s64 v8_exit_number(s64 distance);
/* The exit that a conditional branch at `offset` leads to, or -1. Exits start at `size`. */
s64 v8_exit_of_branch(const u8 *code, s64 size, s64 offset);

/* Where the first slot of WebAssembly's table of far jumps in this code leads, or 0. */
u64 v8_first_far_jump(const u8 *code, size_t size);

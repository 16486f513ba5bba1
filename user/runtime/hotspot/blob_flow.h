/*
 * Derives the rules of a blob of generated code. It runs the flow analysis from each entry, and
 * notes where the return address, the caller's sp and fp, and the interpreter's method are.
 */
#pragma once

#include "base/vec.h"
#include "runtime/hotspot/machine.h"

typedef VEC(struct hotspot_row) row_list;

struct blob_flow;

/* `code` is a whole blob, and is borrowed. All offsets count from its start. */
struct blob_flow *blob_flow_create(const u8 *code, u32 size, const struct blob_traits *traits);
void blob_flow_destroy(struct blob_flow *blob);

/* Keeps the calls below within these bounds. None of them changes a rule that is already there. */
void blob_flow_limit(struct blob_flow *blob, u32 start, u32 end);
/* Follows the code from `offset`. */
void blob_flow_from(struct blob_flow *blob, u32 offset, enum entry_kind entry);
/* The same where sp is at the top of another method's whole frame, of this size. */
void blob_flow_from_frame(struct blob_flow *blob, u32 offset, u32 frame_words);
/* Follows what may be a function, and keeps the rules only if its code agrees that it is one. */
void blob_flow_try_function(struct blob_flow *blob, u32 offset);
/* Follows the code from each byte that has no rule yet. */
void blob_flow_from_gaps(struct blob_flow *blob, enum entry_kind entry);
/* The same for stubs whose kind of entry is unknown: it picks one that their returns agree with. */
void blob_flow_from_stubs(struct blob_flow *blob);
/* Gives the entry's rule to all bytes that have none, whatever code is put there later. */
void blob_flow_fill(struct blob_flow *blob, enum entry_kind entry);

/* Appends the rows, the first of which starts at 0. */
void blob_flow_rows(const struct blob_flow *blob, row_list *rows);

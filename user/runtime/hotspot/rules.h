/* Knows where each kind of blob is entered, and has a flow derive its rules from there. */
#pragma once

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/blob_flow.h"

/* Appends the rows of a blob, whose `bytes` are from blob_bytes(), and returns its kind. */
enum hotspot_kind rules_of_blob(const struct vm *vm, const struct blob *blob, const u8 *bytes,
				row_list *rows);

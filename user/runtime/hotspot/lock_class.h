/* The host's side of bpf/unwind/hotspot_lock.c: its offsets, and the names of its frames. */
#pragma once

#include "base/symbol.h"
#include "runtime/hotspot/vm.h"

/* Adds `locks` to the VM's tables. False if they have it already, or it cannot be known yet. */
bool lock_class_learn(struct vm *vm);
/* The frame that stands for this object's class. */
struct frame lock_class_frame(const struct vm *vm, u64 object);
/* Names a frame of the kind HOTSPOT_LOCK_CLASS. False if its class is gone. */
bool lock_class_symbolize(const struct vm *vm, const struct frame *frame, struct symbol_list *out);

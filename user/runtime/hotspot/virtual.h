/* What the step needs for virtual threads. The VM's tables say little of it, but its code does. */
#pragma once

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/methods.h"

/* Whether it is the blob of the stubs that thaw frames. */
bool virtual_is_thaw_blob(const struct vm *vm, const struct blob *blob);

/* Takes what it can from the thaw stubs or enterSpecial. True if the VM's tables have changed. */
bool virtual_learn_blob(struct vm *vm, struct methods *methods, const struct blob *blob);
/* The same from the classes of threads and chunks, once the thaw stubs are known. */
bool virtual_learn_classes(struct vm *vm);

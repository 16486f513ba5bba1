/* What the BTF of the kernel and of its loaded modules says: types, enumerators and functions. */
#pragma once

#include "script/ast.h"

struct btf;

/* The kernel's BTF at index 0, then each module's, and NULL past the last. Each is read once. */
const struct btf *kernel_btf(size_t index);
/* The first of a BTF's own types. A module's ids go on from the kernel's. */
u32 kernel_btf_first_id(const struct btf *btf);
/* A descriptor of the kernel's own copy of a module's BTF, or a negative errno; for vmlinux,
 * -ENOENT. */
int kernel_btf_open(const struct btf *btf);
/* The module's name, or "vmlinux". */
const char *kernel_btf_name(size_t index);

struct type kernel_type(struct script *script, const struct btf *btf, u32 id);
/* The type as C spells it, such as "const struct path *". */
const char *kernel_type_text(struct script *script, const struct btf *btf, u32 id);

/* A struct or union, or an enum. NULL if there is none. */
struct definition *kernel_find_definition(struct script *script, const char *name, bool is_enum);
bool kernel_find_typedef(struct script *script, const char *name, struct type *type);
bool kernel_find_enumerator(struct script *script, const char *name, struct member *constant);

/* For suggestions. These leave out the modules. `kind` is a BTF_KIND_ number. */
void kernel_list_types(int kind, name_list *names);
void kernel_list_enumerators(name_list *names);

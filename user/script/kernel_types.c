#include "script/kernel_types.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <glob.h>

#define BTF_FOLDER "/sys/kernel/btf/"
#define MODULE_NAME_SIZE 64

struct source {
	char *name;
	struct btf *btf;
};

/* They take milliseconds each to read and never change, so they stay until the process ends. */
static VEC(struct source) sources;

static void read_modules(void)
{
	static bool done;
	glob_t paths = { 0 };

	if (done)
		return;
	done = true;
	glob(BTF_FOLDER "*", 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *name = basename(paths.gl_pathv[i]);
		struct btf *btf =
			strcmp(name, sources.items[0].name) != 0
				? btf__parse_raw_split(paths.gl_pathv[i], sources.items[0].btf)
				: NULL;

		if (btf)
			vec_push(&sources, { xdup_string(name), btf });
	}
	globfree(&paths);
}

const struct btf *kernel_btf(size_t index)
{
	if (!sources.count)
		vec_push(&sources, { xdup_string("vmlinux"), btf__load_vmlinux_btf() });
	if (index && sources.items[0].btf)
		read_modules();
	return index < sources.count ? sources.items[index].btf : NULL;
}

u32 kernel_btf_first_id(const struct btf *btf)
{
	return btf__base_btf(btf) ? btf__type_cnt(btf__base_btf(btf)) : 1;
}

const char *kernel_btf_name(size_t index)
{
	return sources.items[index].name;
}

int kernel_btf_open(const struct btf *btf)
{
	const struct source *source = sources.items;
	u32 id = 0;
	int error = -ENOENT;

	while (source->btf != btf)
		source++;
	while (source != sources.items && !(error = bpf_btf_get_next_id(id, &id))) {
		char name[MODULE_NAME_SIZE] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		AUTO_CLOSE int fd = bpf_btf_get_fd_by_id(id);

		if (fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &(u32){ sizeof(info) }) &&
		    info.kernel_btf && !strcmp(name, source->name))
			return take_fd(&fd);
	}
	return error;
}

static const char *enumerator_name(const struct btf *btf, const struct btf_type *type, int index)
{
	return btf__name_by_offset(btf, btf_is_enum(type) ? btf_enum(type)[index].name_off
							  : btf_enum64(type)[index].name_off);
}

static u64 enumerator_value(const struct btf_type *type, int index)
{
	if (!btf_is_enum(type))
		return btf_enum64_value(&btf_enum64(type)[index]);
	return btf_kflag(type) ? (u64)btf_enum(type)[index].val : (u32)btf_enum(type)[index].val;
}

static void read_members(struct script *script, struct definition *definition)
{
	const struct btf *btf = definition->source;
	const struct btf_type *type = btf__type_by_id(btf, definition->id);

	for (int i = 0; i < btf_vlen(type); i++) {
		struct member *member = definition_add_member(script, definition, "");

		if (btf_is_any_enum(type)) {
			member->name = enumerator_name(btf, type, i);
			member->value = enumerator_value(type, i);
		} else {
			member->name = btf__name_by_offset(btf, btf_members(type)[i].name_off);
			member->type = kernel_type(script, btf, btf_members(type)[i].type);
			member->bit_offset = btf_member_bit_offset(type, i);
			member->bits = btf_member_bitfield_size(type, i);
		}
	}
}

static struct type define(struct script *script, const struct btf *btf, u32 id, struct type type)
{
	struct definition *definition = definition_create(script, type);
	int alignment = btf__align_of(btf, id);

	definition->alignment = MAX(alignment, 1);
	definition->read_members = read_members;
	definition->source = btf;
	definition->id = id;
	return definition->type;
}

struct type kernel_type(struct script *script, const struct btf *btf, u32 id)
{
	int resolved = btf__resolve_type(btf, id);
	struct type type = { .kind = TYPE_VOID, .size = 1 };

	if (resolved <= 0)
		return type;

	const struct btf_type *found = btf__type_by_id(btf, resolved);

	if (btf_is_ptr(found))
		return type_pointer(script, kernel_type(script, btf, found->type));
	if (btf_is_array(found))
		return type_array(script, kernel_type(script, btf, btf_array(found)->type),
				  btf_array(found)->nelems);
	type.name = btf__name_by_offset(btf, found->name_off);
	if (btf_is_composite(found)) {
		type.kind = TYPE_RECORD;
		type.size = found->size;
	} else if ((btf_is_int(found) || btf_is_any_enum(found)) && found->size <= 8) {
		type.kind = TYPE_INT;
		type.size = found->size;
		type.is_signed = btf_is_int(found) && (btf_int_encoding(found) & BTF_INT_SIGNED);
		type.is_enum = btf_is_any_enum(found);
	}
	return type.kind == TYPE_RECORD || type.is_enum ? define(script, btf, resolved, type)
							: type;
}

const char *kernel_type_text(struct script *script, const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	const char *name = btf__name_by_offset(btf, type->name_off);

	if (btf_is_ptr(type))
		return script_format(script, "%s *", kernel_type_text(script, btf, type->type));
	if (btf_is_mod(type))
		return script_format(script, "%s%s", btf_is_const(type) ? "const " : "",
				     kernel_type_text(script, btf, type->type));
	if (btf_is_composite(type) || btf_is_fwd(type))
		return script_format(script, "%s %s", btf_is_union(type) ? "union" : "struct",
				     name);
	if (btf_is_any_enum(type))
		return script_format(script, "enum %s", name);
	return *name ? name : "void";
}

static bool find_type(struct script *script, const char *name,
		      bool (*has_kind)(const struct btf_type *type), struct type *out)
{
	const struct btf *btf;

	for (size_t i = 0; (btf = kernel_btf(i)); i++) {
		for (u32 id = kernel_btf_first_id(btf); id < btf__type_cnt(btf); id++) {
			const struct btf_type *type = btf__type_by_id(btf, id);

			if (has_kind(type) &&
			    !strcmp(btf__name_by_offset(btf, type->name_off), name)) {
				*out = kernel_type(script, btf, id);
				return true;
			}
		}
	}
	return false;
}

struct definition *kernel_find_definition(struct script *script, const char *name, bool is_enum)
{
	struct type type = { 0 };

	find_type(script, name, is_enum ? btf_is_any_enum : btf_is_composite, &type);
	return type.definition;
}

bool kernel_find_typedef(struct script *script, const char *name, struct type *type)
{
	return find_type(script, name, btf_is_typedef, type);
}

bool kernel_find_enumerator(struct script *script, const char *name, struct member *constant)
{
	const struct btf *btf;

	for (size_t i = 0; (btf = kernel_btf(i)); i++) {
		for (u32 id = kernel_btf_first_id(btf); id < btf__type_cnt(btf); id++) {
			const struct btf_type *type = btf__type_by_id(btf, id);

			for (int at = 0; btf_is_any_enum(type) && at < btf_vlen(type); at++) {
				if (strcmp(enumerator_name(btf, type, at), name) != 0)
					continue;
				*constant = (struct member){ name, kernel_type(script, btf, id),
							     .value = enumerator_value(type, at) };
				return true;
			}
		}
	}
	return false;
}

void kernel_list_types(int kind, name_list *names)
{
	const struct btf *btf = kernel_btf(0);

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_kind(type) == kind && type->name_off)
			vec_push(names, btf__name_by_offset(btf, type->name_off));
	}
}

void kernel_list_enumerators(name_list *names)
{
	const struct btf *btf = kernel_btf(0);

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		for (int at = 0; btf_is_any_enum(type) && at < btf_vlen(type); at++)
			vec_push(names, enumerator_name(btf, type, at));
	}
}

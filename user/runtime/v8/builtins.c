#include "runtime/v8/builtins.h"

#include <elf.h>

#include "runtime/v8/frame_flow.h"
#include "runtime/v8/machine.h"

/* V8 has about 2,500 builtins, whose symbols are plain C names. */
#define BUILTIN_LIMIT 16384
#define NAME_LIMIT 256

static int take_symbol(void *arg, const struct object_symbol *symbol)
{
	struct v8_builtins *builtins = arg;

	if (symbol->type == STT_FUNC && symbol->size && symbol->name[0] &&
	    symbol->address - builtins->start < builtins->size)
		vec_push(&builtins->list,
			 { symbol->address, symbol->address + symbol->size,
			   xdup(symbol->name, strnlen(symbol->name, NAME_LIMIT)) });
	return builtins->list.count == BUILTIN_LIMIT;
}

static bool has_symbol_at(const struct v8_builtins *builtins, size_t named, u64 address)
{
	const struct v8_builtin *list = builtins->list.items;
	size_t count = count_up_to(list, named, sizeof(*list), address);

	return count && address < list[count - 1].end;
}

/* Without this, a stripped file would have a name for each instruction, and not each builtin. */
static void add_unnamed(struct v8_builtins *builtins, const u8 *code)
{
	size_t named = builtins->list.count;

	for (u64 at = 0; at < builtins->size && builtins->list.count < BUILTIN_LIMIT; at++) {
		if (v8_is_builtin_start(code, at) &&
		    !has_symbol_at(builtins, named, builtins->start + at))
			vec_push(&builtins->list,
				 { builtins->start + at, builtins->start + builtins->size, NULL });
	}
}

void v8_builtins_init(struct v8_builtins *builtins, struct object *object,
		      const struct v8_build *build)
{
	u8 *code = xcalloc(build->builtins_size + V8_BUILTINS_SAMPLE_SIZE, 1);

	*builtins = (struct v8_builtins){ .path = xdup_string(object_path(object)),
					  .code = code,
					  .start = build->builtins,
					  .size = build->builtins_size };
	object_each_symbol(object, take_symbol, builtins);
	vec_sort(&builtins->list, compare_leading_u64);
	if (object_read(object, builtins->start, code, builtins->size))
		return;
	add_unnamed(builtins, code);
	vec_sort(&builtins->list, compare_leading_u64);
}

void v8_builtins_deinit(struct v8_builtins *builtins)
{
	vec_for_each(builtin, &builtins->list)
		free(builtin->name);
	vec_free(&builtins->list);
	free(builtins->path);
	free(builtins->code);
}

bool v8_builtins_start_at(const struct v8_builtins *builtins, u64 offset)
{
	return offset < builtins->size && v8_is_builtin_start(builtins->code, offset);
}

bool v8_builtins_lack_frame(const struct v8_builtins *builtins, u64 offset)
{
	const struct v8_builtin *list = builtins->list.items;
	size_t count =
		count_up_to(list, builtins->list.count, sizeof(*list), builtins->start + offset);
	u64 start, end;

	if (!count || offset >= builtins->size)
		return false;
	start = list[count - 1].start - builtins->start;
	end = count < builtins->list.count ? list[count].start - builtins->start : builtins->size;
	return v8_frame_at(builtins->code + start, end - start, offset - start) ==
	       V8_FRAME_IS_ABSENT;
}

void v8_builtins_name(const struct v8_builtins *builtins, u64 offset, struct symbol_list *out)
{
	const struct v8_builtin *list = builtins->list.items;
	u64 address = builtins->start + offset;
	size_t count = count_up_to(list, builtins->list.count, sizeof(*list), address);
	struct v8_builtin found = { .start = address };
	AUTO_FREE char *unnamed = NULL;

	if (count && address < list[count - 1].end)
		found = list[count - 1];
	if (!found.name)
		found.name = unnamed = xformat("%s+0x%llx", basename(builtins->path), found.start);
	symbol_list_add(out, &(struct symbol){ .name = found.name,
					       .module = builtins->path,
					       .address = address,
					       .language = LANGUAGE_NATIVE });
}

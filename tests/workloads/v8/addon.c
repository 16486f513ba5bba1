/* A Node-API addon: `outer(f)` calls f under two native frames. It is a tiny JIT too. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch.h"

#include ARCH_HEADER(other_jit.h)

/* The part of Node-API that it needs, which is the same in every release. */
typedef struct environment *napi_env;
typedef struct value *napi_value;
typedef struct call *napi_callback_info;

int napi_get_cb_info(napi_env env, napi_callback_info info, size_t *count, napi_value *arguments,
		     napi_value *receiver, void **data);
int napi_call_function(napi_env env, napi_value receiver, napi_value function, size_t count,
		       const napi_value *arguments, napi_value *result);
int napi_create_function(napi_env env, const char *name, size_t length,
			 napi_value (*function)(napi_env, napi_callback_info), void *data,
			 napi_value *result);
int napi_set_named_property(napi_env env, napi_value object, const char *name, napi_value value);
napi_value napi_register_module_v1(napi_env env, napi_value exports);

static __attribute__((noipa)) napi_value native_inner(napi_env env, napi_value function)
{
	napi_value result = NULL;

	napi_call_function(env, function, function, 0, NULL, &result);
	return result;
}

static napi_value native_outer(napi_env env, napi_callback_info info)
{
	napi_value function;
	size_t count = 1;

	napi_get_cb_info(env, info, &count, &function, NULL, NULL);
	return native_inner(env, function);
}

typedef napi_value generated(napi_env env, napi_callback_info info,
			     napi_value (*callee)(napi_env, napi_callback_info));

/* A page where the code of one of V8's own chunks would start, as one mapping in 32 is by chance.
 */
static void *map_page_like_v8(void)
{
	size_t chunk = 256 << 10, header_and_guard = 2 * getpagesize();
	char *space = mmap(NULL, 2 * chunk, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *page = space + -(uintptr_t)space % chunk + header_and_guard;

	mprotect(page, 1, PROT_READ | PROT_WRITE);
	return page;
}

/* Generates a function that calls its third argument, and names it in the perf map. */
static generated *generate(void)
{
	char *page = map_page_like_v8();
	size_t size = sizeof(calls_third_argument);
	char path[32];
	FILE *map;

	memcpy(page, calls_third_argument, size);
	__builtin___clear_cache(page, page + size);
	mprotect(page, size, PROT_READ | PROT_EXEC);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	fprintf(map, "%lx %zx other_jit\n", (unsigned long)page, size);
	fclose(map);
	return (generated *)page;
}

static napi_value through_generated(napi_env env, napi_callback_info info)
{
	static generated *function;

	function = function ?: generate();
	return function(env, info, native_outer);
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
	napi_value other;

	napi_create_function(env, "outer", 5, native_outer, NULL, &exports);
	napi_create_function(env, "other", 5, through_generated, NULL, &other);
	napi_set_named_property(env, exports, "underOtherJit", other);
	return exports;
}

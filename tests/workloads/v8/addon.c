/* A Node-API addon: `outer(f)` calls f under two native frames. */
#include <stddef.h>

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

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
	napi_create_function(env, "outer", 5, native_outer, NULL, &exports);
	return exports;
}

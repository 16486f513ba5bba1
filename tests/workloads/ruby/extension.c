/* Native frames between Ruby ones. It uses no header, so one build serves every release. */
#include "../native/spin.h"

typedef unsigned long value;

value rb_define_module(const char *name);
void rb_define_singleton_method(value object, const char *name, void *function, int arguments);
value rb_intern(const char *name);
value rb_yield(value argument);
value rb_funcall_passing_block(value object, value method, int count, const value *arguments);
void *rb_thread_call_without_gvl(void *(*run)(void *), void *arg, void *interrupt, void *other);

#define INTEGER(fixnum) ((long)(fixnum) >> 1)

FRAME static void native_inner(value argument)
{
	rb_yield(argument);
}

FRAME static value native_outer(value self, value times)
{
	for (long i = 0; i < INTEGER(times); i++)
		native_inner(self);
	return self;
}

/* A C function that calls one of Ruby's, with no Ruby code between them. */
FRAME static value native_each(value self, value array)
{
	rb_funcall_passing_block(array, rb_intern("each_index"), 0, NULL);
	return self;
}

FRAME static value native_spin(value self, value milliseconds)
{
	spin(INTEGER(milliseconds));
	return self;
}

FRAME static void *native_unlocked(void *unused)
{
	spin(5);
	return unused;
}

FRAME static value native_release(value self)
{
	rb_thread_call_without_gvl(native_unlocked, NULL, NULL, NULL);
	return self;
}

void Init_extension(void)
{
	value module = rb_define_module("Native");

	rb_define_singleton_method(module, "outer", native_outer, 1);
	rb_define_singleton_method(module, "each", native_each, 1);
	rb_define_singleton_method(module, "spin", native_spin, 1);
	rb_define_singleton_method(module, "release", native_release, 0);
}

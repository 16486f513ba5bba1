/* The native methods of Chain.java. They are built without frame pointers. */
#include <jni.h>

#include "arch.h"

#include ARCH_HEADER(chain.h)

#define NOINLINE __attribute__((noinline, noipa))

static jmethodID up;

static NOINLINE jint native_leaf(jint x, jint turns)
{
	for (int i = 0; i < turns; i++)
		__asm__ volatile("" : "+r"(x) : : INTERPRETER_REGISTERS);
	return x;
}

static NOINLINE jint native_middle(JNIEnv *env, jclass class, jint x)
{
	jvalue argument = { .i = x };

	if (!up)
		up = (*env)->GetStaticMethodID(env, class, "up", "(I)I");
	return (*env)->CallStaticIntMethodA(env, class, up, &argument) + 1;
}

JNIEXPORT jint JNICALL Java_Chain_down(JNIEnv *env, jclass class, jint x)
{
	return native_middle(env, class, x) + 1;
}

JNIEXPORT jint JNICALL Java_Chain_bottom(JNIEnv *env, jclass class, jint x, jint turns)
{
	(void)env;
	(void)class;
	return native_leaf(x, turns) + 1;
}

/* No CFI, no frame pointer, and a frame whose size its instructions do not tell. */
__asm__(".text\n"
	".globl Java_Chain_withoutRules\n"
	".type Java_Chain_withoutRules, %function\n"
	"Java_Chain_withoutRules:\n" WITHOUT_RULES
	".size Java_Chain_withoutRules, . - Java_Chain_withoutRules\n");

/* For ../art/Chain.java. Its last arguments are on the stack. */
JNIEXPORT jint JNICALL Java_Chain_wide(JNIEnv *env, jclass class, jint a, jint b, jint c, jint d,
				       jint e, jint f, jint g)
{
	(void)env;
	(void)class;
	for (int i = 0; i < 50; i++)
		__asm__ volatile("" : "+r"(a));
	return a + b + c + d + e + f + g;
}

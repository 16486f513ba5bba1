/* The native method of Allocate.java. */
#include <jni.h>

static __attribute__((noinline)) jobject make_floats(JNIEnv *env)
{
	return (*env)->NewFloatArray(env, 252);
}

JNIEXPORT jobject JNICALL Java_Allocate_fromNative(JNIEnv *env, jclass class)
{
	(void)class;
	return make_floats(env);
}

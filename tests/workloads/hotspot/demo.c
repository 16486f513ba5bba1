/* The native half of Demo.java. It is built without frame pointers. */
#include <jni.h>
#include <stdlib.h>
#include <sys/random.h>

struct comparison {
	JNIEnv *env;
	jclass class;
	jmethodID method;
};

static int ask_java(const void *left, const void *right, void *arg)
{
	const struct comparison *c = arg;

	return (*c->env)->CallStaticIntMethod(c->env, c->class, c->method, *(const jint *)left,
					      *(const jint *)right);
}

JNIEXPORT void JNICALL Java_Demo_sortInC(JNIEnv *env, jclass class, jintArray array)
{
	struct comparison c = { env, class,
				(*env)->GetStaticMethodID(env, class, "compare", "(II)I") };
	jint *values = (*env)->GetIntArrayElements(env, array, NULL);

	qsort_r(values, (*env)->GetArrayLength(env, array), sizeof(*values), ask_java, &c);
	(*env)->ReleaseIntArrayElements(env, array, values, 0);
}

JNIEXPORT void JNICALL Java_Demo_fillInC(JNIEnv *env, jclass class, jintArray array)
{
	jint *values = (*env)->GetIntArrayElements(env, array, NULL);

	(void)class;
	if (getrandom(values, (*env)->GetArrayLength(env, array) * sizeof(*values), 0) < 0)
		abort();
	(*env)->ReleaseIntArrayElements(env, array, values, 0);
}

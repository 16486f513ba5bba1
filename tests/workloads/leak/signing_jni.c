/* The native method of Server.java. */
#include <jni.h>

#include "signature.h"

JNIEXPORT jlong JNICALL Java_Server_sign(JNIEnv *env, jclass class __attribute__((unused)),
					 jstring text)
{
	const char *bytes = (*env)->GetStringUTFChars(env, text, NULL);
	jlong signature = signature_of(bytes);

	(*env)->ReleaseStringUTFChars(env, text, bytes);
	return signature;
}

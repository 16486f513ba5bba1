/* The extension of server.py. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "signature.h"

static PyObject *sign(PyObject *module __attribute__((unused)), PyObject *text)
{
	const char *bytes = PyBytes_AsString(text);

	return bytes ? PyLong_FromLong(signature_of(bytes)) : NULL;
}

static PyMethodDef methods[] = { { "sign", sign, METH_O, NULL }, { 0 } };
static PyModuleDef module = { PyModuleDef_HEAD_INIT, .m_name = "signing", .m_methods = methods };

PyMODINIT_FUNC PyInit_signing(void)
{
	return PyModule_Create(&module);
}

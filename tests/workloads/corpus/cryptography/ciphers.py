"""Signs, encrypts and derives keys, with the cryptography package and with hashlib."""

import hashlib

from cryptography.fernet import Fernet
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, x25519
from cryptography.hazmat.primitives.ciphers import aead

data = bytes(1 << 18)
rsa_key = rsa.generate_private_key(65537, 2048)
for _ in range(250):
    rsa_key.sign(data, padding.PKCS1v15(), hashes.SHA256())
    for curve in ec.SECP256R1(), ec.SECP384R1():
        key = ec.generate_private_key(curve)
        algorithm = ec.ECDSA(hashes.SHA512())
        key.public_key().verify(key.sign(data, algorithm), data, algorithm)
    ed25519.Ed25519PrivateKey.generate().sign(data)
    x25519.X25519PrivateKey.generate().exchange(x25519.X25519PrivateKey.generate().public_key())
    for cipher in aead.AESGCM(bytes(32)), aead.ChaCha20Poly1305(bytes(32)):
        cipher.decrypt(bytes(12), cipher.encrypt(bytes(12), data, None), None)
    Fernet(Fernet.generate_key()).encrypt(data)
    hashlib.pbkdf2_hmac("sha1", b"word", b"salt", 1000)
    hashlib.sha3_256(data).digest()

#!/bin/sh
# Makes certificates, then hashes, signs and encrypts the file "data".
set -eu

for key in rsa:2048 rsa:3072 ed25519 ed448; do
	openssl req -x509 -newkey $key -nodes -subj /CN=corpus -keyout $key.key -out $key.crt
	openssl verify -CAfile $key.crt $key.crt
done
for digest in md5 sha1 sha256 sha512 sha3-256; do
	openssl dgst -$digest -sign rsa:3072.key -out signature data
done
for cipher in aes-128-cbc aes-256-ctr chacha20 camellia-128-cbc; do
	openssl enc -$cipher -pbkdf2 -iter 200000 -k word -in data -out /dev/null
done

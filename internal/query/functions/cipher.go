package functions

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
)

func cipherFunctions() []*expr.Function {
	const start = "(data BINARY, key BINARY, mode STRING = 'GCM', padding STRING = 'DEFAULT', "
	return []*expr.Function{
		{
			Signature: "aes_encrypt" + start + "iv BINARY = X'', aad BINARY = X'') BINARY",
			Typing:    typeEncrypt,
			Prepare:   keeping(encrypt),
			HasKey:    true,
			Summary: "The data under a key of 16, 24 or 32 bytes, in the mode GCM, CBC or ECB. " +
				"The result starts with the IV, which is random unless it is given.",
		},
		{
			Signature: "aes_decrypt" + start + "aad BINARY = X'') BINARY",
			Prepare:   keeping(decrypt),
			HasKey:    true,
			Summary:   "The inverse of aes_encrypt.",
		},
		{
			Signature: "try_aes_decrypt" + start + "aad BINARY = X'') BINARY",
			Prepare:   keeping(decrypt),
			HasKey:    true,
			Lenient:   true,
			Summary:   "aes_decrypt, or null if it fails.",
		},
	}
}

// typeEncrypt marks a call that may draw an IV, so that it is neither folded nor shared.
func typeEncrypt(_ *expr.Binding, n *expr.Node) *expr.Node {
	mode, _ := n.Args[2].Text()
	iv := n.Args[4].Value
	if !strings.EqualFold(mode, "ECB") && (iv == nil || len(iv.BytesAt(0)) == 0) {
		random := *n.Function
		random.Varies = expr.ByRow
		n.Function = &random
	}
	return n
}

// aesKey is a key that is ready for use.
type aesKey struct {
	block cipher.Block
	gcm   cipher.AEAD
}

func prepareKey(key string) (aesKey, error) {
	block, err := aes.NewCipher([]byte(key))
	if err != nil {
		return aesKey{}, sparkError("INVALID_PARAMETER_VALUE", "an AES key has 16, 24 or 32 bytes, not %d", len(key))
	}
	gcm, err := cipher.NewGCM(block)
	return aesKey{block, gcm}, err
}

// aesMode is a way to chain blocks.
type aesMode struct {
	name, padding string
	ivSize        int
}

var aesModes = []aesMode{{"GCM", "NONE", 12}, {"CBC", "PKCS", aes.BlockSize}, {"ECB", "PKCS", 0}}

func modeOf(s *expr.Step, aad []byte) (aesMode, error) {
	name, padding := string(s.Bytes(2)), string(s.Bytes(3))
	at := slices.IndexFunc(aesModes, func(m aesMode) bool {
		return strings.EqualFold(name, m.name) &&
			(strings.EqualFold(padding, m.padding) || strings.EqualFold(padding, "DEFAULT"))
	})
	switch {
	case at < 0:
		return aesMode{}, sparkError("UNSUPPORTED_FEATURE", "there is no AES mode %s with the padding %s; "+
			"GCM takes NONE, and CBC and ECB take PKCS", s.Show(2), s.Show(3))
	case len(aad) > 0 && aesModes[at].name != "GCM":
		return aesMode{}, sparkError("UNSUPPORTED_FEATURE", "only the mode GCM takes an aad")
	}
	return aesModes[at], nil
}

func encrypt(s *expr.Step, keys *memo[aesKey]) error {
	data := s.Bytes(0)
	iv := s.Bytes(4)
	aad := s.Bytes(5)
	key, err := keys.get(s.Bytes(1), prepareKey)
	if err != nil {
		return err
	}
	mode, err := modeOf(s, aad)
	switch {
	case err != nil:
		return err
	case len(iv) == 0:
		iv = slices.Grow(s.Scratch[:0], mode.ivSize)[:mode.ivSize]
		rand.Read(iv)
		s.Scratch = iv
	case mode.ivSize == 0:
		return sparkError("UNSUPPORTED_FEATURE", "the mode ECB takes no IV")
	case len(iv) != mode.ivSize:
		return sparkError("INVALID_PARAMETER_VALUE", "an IV for %s has %d bytes, not %d", mode.name, mode.ivSize,
			len(iv))
	}
	out := s.Out.Bytes
	out = append(out, iv...)
	if mode.name == "GCM" {
		return s.PutAppended(key.gcm.Seal(out, iv, data, aad))
	}
	start, missing := len(out), aes.BlockSize-len(data)%aes.BlockSize
	out = append(append(out, data...), bytes.Repeat([]byte{byte(missing)}, missing)...)
	if mode.name == "CBC" {
		cipher.NewCBCEncrypter(key.block, iv).CryptBlocks(out[start:], out[start:])
		return s.PutAppended(out)
	}
	for block := range slices.Chunk(out[start:], aes.BlockSize) {
		key.block.Encrypt(block, block)
	}
	return s.PutAppended(out)
}

var errCannotDecrypt = sparkError("INVALID_PARAMETER_VALUE",
	"the data cannot be decrypted with this key and mode; use try_aes_decrypt to get null instead")

func decrypt(s *expr.Step, keys *memo[aesKey]) error {
	data, aad := s.Bytes(0), s.Bytes(4)
	key, err := keys.get(s.Bytes(1), prepareKey)
	if err != nil {
		return err
	}
	mode, err := modeOf(s, aad)
	if err != nil {
		return err
	}
	if len(data) < mode.ivSize {
		return errCannotDecrypt
	}
	iv, data := data[:mode.ivSize], data[mode.ivSize:]
	if mode.name == "GCM" {
		out, err := key.gcm.Open(s.Out.Bytes, iv, data, aad)
		if err != nil {
			return errCannotDecrypt
		}
		return s.PutAppended(out)
	}
	if len(data)%aes.BlockSize != 0 {
		return errCannotDecrypt
	}
	s.Scratch = append(s.Scratch[:0], data...)
	if mode.name == "CBC" {
		cipher.NewCBCDecrypter(key.block, iv).CryptBlocks(s.Scratch, s.Scratch)
	} else {
		for block := range slices.Chunk(s.Scratch, aes.BlockSize) {
			key.block.Decrypt(block, block)
		}
	}
	return putUnpadded(s, s.Scratch)
}

func putUnpadded(s *expr.Step, padded []byte) error {
	if len(padded) == 0 {
		return s.PutBytes(nil)
	}
	last := padded[len(padded)-1]
	plain, found := bytes.CutSuffix(padded, bytes.Repeat([]byte{last}, int(last)))
	if !found || last == 0 || last > aes.BlockSize {
		return errCannotDecrypt
	}
	return s.PutBytes(plain)
}

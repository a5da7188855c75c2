package expr

// Digests, encodings and bit access.

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// base64LineBytes is how many bytes fill a line of 76 characters.
const base64LineBytes = 57

func init() {
	defineFor(stringNames, "md5(T) text", fn1(func(c *call, b []byte) ([]byte, error) {
		sum := md5.Sum(b)
		return hex.AppendEncode(c.buffer(), sum[:]), nil
	}), total)
	defineDigest("sha1", sha1.New)
	defineDigest("sha224", sha256.New224)
	defineDigest("sha256", sha256.New)
	defineDigest("sha384", sha512.New384)
	defineDigest("sha512", sha512.New)
	define("crc32(bytea) int8", pure1(func(b []byte) int64 { return int64(crc32.ChecksumIEEE(b)) }), total)

	define("encode(bytea, text) text", fn2(encodeBytes))
	define("decode(text, text) bytea", fn2(decodeBytes))
	define("convert_from(bytea, name) text", fn2(convertFrom))
	define("convert_to(text, name) bytea", fn2(convertTo))
	defineFor(integerNames[1:], "to_hex(T) text", digitsInBase(16), total)
	defineFor(integerNames[1:], "to_oct(T) text", digitsInBase(8), total)
	defineFor(integerNames[1:], "to_bin(T) text", digitsInBase(2), total)

	define("get_byte(bytea, int4) int4", getBits(8))
	define("get_bit(bytea, int8) int4", getBits(1))
	define("set_byte(bytea, int4, int4) bytea", setBits(8))
	define("set_bit(bytea, int8, int4) bytea", setBits(1))
	define("bit_count(bytea) int8", pure1(countBits), total)

	for _, name := range slices.Concat(integerNames, floatNames, []string{"bool"}) {
		define(name+"send("+name+") bytea", fn1(binaryForm), total)
		define(name+"recv(bytea) "+name, fn1(func(c *call, b []byte) (types.Datum, error) { return types.ParseBinary(c.expr.Type, b) }))
	}
	define("uuid_send(uuid) bytea", fn1(binaryForm), total)
}

func binaryForm(c *call, d types.Datum) ([]byte, error) {
	return types.AppendBinary(c.buffer(), c.argType(0), d), nil
}

func defineDigest(name string, newHash func() hash.Hash) {
	define(name+"(bytea) bytea", func(c *call) {
		h := newHash()
		eachRow(c, func(row int) ([]byte, error) {
			h.Reset()
			_, err := h.Write(c.args[0].bytesAt(row))
			return h.Sum(c.buffer()), err
		})
	}, total)
}

func unknownEncoding(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized encoding: %q", name)
}

func encodeBytes(c *call, data []byte, format string) ([]byte, error) {
	out := c.buffer()
	switch strings.ToLower(format) {
	case "hex":
		return hex.AppendEncode(out, data), nil
	case "base64":
		for line := range slices.Chunk(data, base64LineBytes) {
			out = base64.StdEncoding.AppendEncode(out, line)
			if len(line) == base64LineBytes {
				out = append(out, '\n')
			}
		}
	case "escape":
		for _, b := range data {
			switch {
			case b == 0 || b >= utf8.RuneSelf:
				out = append(out, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
			case b == '\\':
				out = append(out, b, b)
			default:
				out = append(out, b)
			}
		}
	default:
		return nil, unknownEncoding(format)
	}
	return out, nil
}

func decodeBytes(c *call, text []byte, format string) ([]byte, error) {
	switch strings.ToLower(format) {
	case "hex":
		return types.DecodeHex(c.buffer(), text)
	case "escape":
		return types.DecodeEscaped(c.buffer(), text)
	case "base64":
		data, err := base64.StdEncoding.AppendDecode(c.buffer(), bytes.Join(bytes.Fields(text), nil))
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid base64 data")
		}
		return data, nil
	}
	return nil, unknownEncoding(format)
}

// isLatin1 tells the one supported encoding that differs from the stored form from those that do not.
func isLatin1(encoding string) (bool, error) {
	switch canonicalEncoding(encoding) {
	case "utf8", "unicode", "sqlascii":
		return false, nil
	case "latin1", "iso88591":
		return true, nil
	}
	return false, sqlerr.Unsupported("the encoding %q", encoding)
}

func convertFrom(c *call, data []byte, encoding string) ([]byte, error) {
	latin1, err := prepared(c, encoding, isLatin1)
	if err != nil {
		return nil, err
	}
	if latin1 {
		out := c.buffer()
		for _, b := range data {
			out = utf8.AppendRune(out, rune(b))
		}
		data = out
	}
	return data, types.CheckText(data)
}

func convertTo(c *call, text []byte, encoding string) ([]byte, error) {
	if latin1, err := prepared(c, encoding, isLatin1); !latin1 {
		return text, err
	}
	out := c.buffer()
	for _, r := range asString(text) {
		if r > 0xff {
			return nil, sqlerr.New(sqlerr.UntranslatableCharacter, `character %q has no equivalent in encoding "LATIN1"`, r)
		}
		out = append(out, byte(r))
	}
	return out, nil
}

// digitsInBase writes an integer's two's complement.
func digitsInBase(base int) kernel {
	return fn1(func(c *call, v int64) ([]byte, error) {
		spare := 64 - widthOf(c.argType(0))
		return strconv.AppendUint(c.buffer(), uint64(v)<<spare>>spare, base), nil
	})
}

// locateBits finds field i of data, which is cut into fields of 1 or 8 bits, the low bits of a byte first.
func locateBits(data []byte, i, width int64) (index int64, shift uint, err error) {
	if count := int64(len(data)) * 8 / width; i < 0 || i >= count {
		return 0, 0, sqlerr.New(sqlerr.ArraySubscriptError, "index %d out of valid range, 0..%d", i, count-1)
	}
	return i * width / 8, uint(i * width % 8), nil
}

func getBits(width int64) kernel {
	return fn2(func(_ *call, data []byte, i int64) (int64, error) {
		index, shift, err := locateBits(data, i, width)
		if err != nil {
			return 0, err
		}
		return int64(data[index]) >> shift & (1<<width - 1), nil
	})
}

func setBits(width int64) kernel {
	return fn3(func(c *call, data []byte, i, value int64) ([]byte, error) {
		index, shift, err := locateBits(data, i, width)
		if err != nil {
			return nil, err
		}
		if width == 1 && value>>1 != 0 {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "new bit must be 0 or 1")
		}
		out := append(c.buffer(), data...)
		out[index] = out[index]&^byte((int64(1)<<width-1)<<shift) | byte(value<<shift)
		return out, nil
	})
}

func countBits(data []byte) (count int64) {
	for _, b := range data {
		count += int64(bits.OnesCount8(b))
	}
	return count
}

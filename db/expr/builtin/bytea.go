package builtin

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

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// base64LineBytes is how many bytes fill a line of 76 characters.
const base64LineBytes = 57

func defineBytea() {
	defineFor(stringNames, "md5(T) text", expr.Lift1(func(c *expr.CallSite, b []byte) ([]byte, error) {
		sum := md5.Sum(b)
		return hex.AppendEncode(c.Buffer(), sum[:]), nil
	}), expr.NeverFails)
	defineDigest("sha1", sha1.New)
	defineDigest("sha224", sha256.New224)
	defineDigest("sha256", sha256.New)
	defineDigest("sha384", sha512.New384)
	defineDigest("sha512", sha512.New)
	expr.Define("crc32(bytea) int8", expr.Pure1(func(b []byte) int64 { return int64(crc32.ChecksumIEEE(b)) }), expr.NeverFails)

	expr.Define("encode(bytea, text) text", expr.Lift2(encodeBytes))
	expr.Define("decode(text, text) bytea", expr.Lift2(decodeBytes))
	expr.Define("convert_from(bytea, name) text", expr.Lift2(convertFrom))
	expr.Define("convert_to(text, name) bytea", expr.Lift2(convertTo))
	defineFor(integerNames[1:], "to_hex(T) text", digitsInBase(16), expr.NeverFails)
	defineFor(integerNames[1:], "to_oct(T) text", digitsInBase(8), expr.NeverFails)
	defineFor(integerNames[1:], "to_bin(T) text", digitsInBase(2), expr.NeverFails)

	expr.Define("get_byte(bytea, int4) int4", getBits(8))
	expr.Define("get_bit(bytea, int8) int4", getBits(1))
	expr.Define("set_byte(bytea, int4, int4) bytea", setBits(8))
	expr.Define("set_bit(bytea, int8, int4) bytea", setBits(1))
	expr.Define("bit_count(bytea) int8", expr.Pure1(countBits), expr.NeverFails)

	for _, name := range slices.Concat(integerNames, floatNames, []string{"bool"}) {
		expr.Define(name+"send("+name+") bytea", expr.Lift1(binaryForm), expr.NeverFails)
		expr.Define(name+"recv(bytea) "+name, expr.Lift1(func(c *expr.CallSite, b []byte) (types.Datum, error) {
			return types.ParseBinary(c.Expr.Type, b)
		}))
	}
	expr.Define("uuid_send(uuid) bytea", expr.Lift1(binaryForm), expr.NeverFails)
}

func binaryForm(c *expr.CallSite, d types.Datum) ([]byte, error) {
	return types.AppendBinary(c.Buffer(), c.ArgType(0), d), nil
}

func defineDigest(name string, newHash func() hash.Hash) {
	expr.Define(name+"(bytea) bytea", func(c *expr.CallSite) {
		h := newHash()
		expr.EachRow(c, func(row int) ([]byte, error) {
			h.Reset()
			_, err := h.Write(c.Args[0].BytesAt(row))
			return h.Sum(c.Buffer()), err
		})
	}, expr.NeverFails)
}

func unknownEncoding(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized encoding: %q", name)
}

func encodeBytes(c *expr.CallSite, data []byte, format string) ([]byte, error) {
	out := c.Buffer()
	switch strings.ToLower(format) {
	case "hex":
		c.Scratch(4 * len(data))
		return hex.AppendEncode(out, data), nil
	case "base64":
		for line := range slices.Chunk(data, base64LineBytes) {
			out = base64.StdEncoding.AppendEncode(out, line)
			if len(line) == base64LineBytes {
				out = append(out, '\n')
			}
		}
	case "escape":
		c.Scratch(8 * len(data))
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

func decodeBytes(c *expr.CallSite, text []byte, format string) ([]byte, error) {
	switch strings.ToLower(format) {
	case "hex":
		return types.DecodeHex(c.Buffer(), text)
	case "escape":
		return types.DecodeEscaped(c.Buffer(), text)
	case "base64":
		data, err := base64.StdEncoding.AppendDecode(c.Buffer(), withoutSpaces(text))
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid base64 data")
		}
		return data, nil
	}
	return nil, unknownEncoding(format)
}

func withoutSpaces(text []byte) []byte {
	kept := make([]byte, 0, len(text))
	for word := range bytes.FieldsSeq(text) {
		kept = append(kept, word...)
	}
	return kept
}

// isLatin1 reports whether an encoding is LATIN1, which needs converting. The other supported ones are the
// same as the stored UTF-8, and the rest are an error.
func isLatin1(encoding string) (bool, error) {
	switch canonicalEncoding(encoding) {
	case "utf8", "unicode", "sqlascii":
		return false, nil
	case "latin1", "iso88591":
		return true, nil
	}
	return false, sqlerr.Unsupported("the encoding %q", encoding)
}

func convertFrom(c *expr.CallSite, data []byte, encoding string) ([]byte, error) {
	latin1, err := expr.Prepared(c, encoding, isLatin1)
	if err != nil {
		return nil, err
	}
	if latin1 {
		out := c.Buffer()
		for _, b := range data {
			out = utf8.AppendRune(out, rune(b))
		}
		data = out
	}
	return data, types.CheckText(data)
}

func convertTo(c *expr.CallSite, text []byte, encoding string) ([]byte, error) {
	if latin1, err := expr.Prepared(c, encoding, isLatin1); !latin1 {
		return text, err
	}
	out := c.Buffer()
	for _, r := range asString(text) {
		if r > 0xff {
			return nil, sqlerr.New(sqlerr.UntranslatableCharacter, `character %q has no equivalent in encoding "LATIN1"`, r)
		}
		out = append(out, byte(r))
	}
	return out, nil
}

// digitsInBase writes an integer's two's complement.
func digitsInBase(base int) expr.Kernel {
	return expr.Lift1(func(c *expr.CallSite, v int64) ([]byte, error) {
		spare := 64 - c.ArgType(0).IntBits()
		return strconv.AppendUint(c.Buffer(), uint64(v)<<spare>>spare, base), nil
	})
}

// locateBits finds byte i of data if width is 8, or bit i if it is 1. The bits of a byte count from its
// lowest.
func locateBits(data []byte, i, width int64) (index int64, shift uint, err error) {
	if count := int64(len(data)) * 8 / width; i < 0 || i >= count {
		return 0, 0, sqlerr.New(sqlerr.ArraySubscriptError, "index %d out of valid range, 0..%d", i, count-1)
	}
	return i * width / 8, uint(i * width % 8), nil
}

func getBits(width int64) expr.Kernel {
	return expr.Lift2(func(_ *expr.CallSite, data []byte, i int64) (int64, error) {
		index, shift, err := locateBits(data, i, width)
		if err != nil {
			return 0, err
		}
		return int64(data[index]) >> shift & (1<<width - 1), nil
	})
}

func setBits(width int64) expr.Kernel {
	return expr.Lift3(func(c *expr.CallSite, data []byte, i, value int64) ([]byte, error) {
		index, shift, err := locateBits(data, i, width)
		if err != nil {
			return nil, err
		}
		if width == 1 && value>>1 != 0 {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "new bit must be 0 or 1")
		}
		out := append(c.Buffer(), data...)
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

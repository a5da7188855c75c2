package types

import (
	"bytes"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"github.com/fxamacker/cbor/v2"
)

// appendDigits appends the digits of a finite value's coefficient, without a sign.
func (d Decimal) appendDigits(dst []byte) []byte {
	if d.big == nil {
		return strconv.AppendUint(dst, magnitude(d.coefficient), 10)
	}
	return append(dst, d.big.Coeff.String()...)
}

func trimZeros(digits []byte) []byte { return bytes.TrimRight(digits, "0") }

// Append appends the text form.
func (d Decimal) Append(dst []byte) []byte {
	if d.Sign() < 0 {
		dst = append(dst, '-')
	}
	switch {
	case d.IsNaN():
		return append(dst, "NaN"...)
	case d.IsInf():
		return append(dst, "Infinity"...)
	case d.scale == 0:
		return d.appendDigits(dst)
	}
	var buffer [20]byte
	digits := d.appendDigits(buffer[:0])
	if whole := len(digits) - d.Scale(); whole > 0 {
		dst = append(dst, digits[:whole]...)
		dst = append(dst, '.')
		return append(dst, digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range d.Scale() - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func (d Decimal) String() string { return string(d.Append(nil)) }

// ParseDecimal reads the text form.
func ParseDecimal(text []byte) (Decimal, error) {
	s, negative := cutSign(trimSpace(text))
	var buffer [24]byte
	digits, s := takeDigits(buffer[:0], s)
	scale := 0
	if len(s) > 0 && s[0] == '.' {
		whole := len(digits)
		digits, s = takeDigits(digits, s[1:])
		scale = len(digits) - whole
	}
	if len(digits) == 0 {
		return parseSpecialDecimal(text)
	}
	if len(s) > 0 {
		exponent, err := strconv.ParseInt(string(s[1:]), 10, 32)
		if s[0]|0x20 != 'e' || err != nil && exponent == 0 {
			return Decimal{}, invalidText(Numeric, text)
		}
		if magnitude(exponent) >= math.MaxInt32/2 {
			return Decimal{}, errDecimalOverflow
		}
		scale -= int(exponent)
	}
	return decimalFromDigits(digits, negative, scale)
}

func decimalFromDigits(digits []byte, negative bool, scale int) (Decimal, error) {
	for len(digits) > 1 && digits[0] == '0' {
		digits = digits[1:]
	}
	if scale > MaxDecimalScale || len(digits)-scale > MaxDecimalDigits && digits[0] != '0' {
		return Decimal{}, errDecimalOverflow
	}
	if len(digits) < 19 && scale >= 0 {
		var u uint64
		for _, c := range digits {
			u = 10*u + uint64(c-'0')
		}
		coefficient, _ := signed(u, negative)
		return Decimal{coefficient: coefficient, scale: int32(scale)}, nil
	}
	coefficient, _ := new(apd.BigInt).SetString(string(digits), 10)
	if negative {
		coefficient.Neg(coefficient)
	}
	return DecimalFromBig(coefficient, scale)
}

func parseSpecialDecimal(text []byte) (Decimal, error) {
	s, negative := cutSign(trimSpace(text))
	switch {
	case equalFold(trimSpace(text), "nan"):
		return DecimalNaN, nil
	case equalFold(s, "inf") || equalFold(s, "infinity"):
		return signedInfinity(negative), nil
	}
	return Decimal{}, invalidText(Numeric, text)
}

// DecimalFromFloat converts as PostgreSQL's cast does: 6 significant digits of a real (bitSize 32),
// and 15 of a double.
func DecimalFromFloat(f float64, bitSize int) Decimal {
	digits := 15
	if bitSize == 32 {
		digits = 6
	}
	var buffer [32]byte
	d, err := ParseDecimal(strconv.AppendFloat(buffer[:0], f, 'g', digits, 64))
	if err != nil {
		panic("types: a float is not a numeric: " + err.Error())
	}
	return d
}

// Float64 returns the nearest double, which is infinite if d is too large.
func (d Decimal) Float64() float64 {
	if d.big == nil && magnitude(d.coefficient) < 1<<53 && d.Scale() < len(powersOfTen) {
		return float64(d.coefficient) / float64(powersOfTen[d.scale])
	}
	f, _ := strconv.ParseFloat(d.String(), 64) // out of range gives the infinity
	return f
}

// MarshalCBOR writes the datum encoding as a byte string.
func (d Decimal) MarshalCBOR() ([]byte, error) { return cbor.Marshal(appendDecimal(nil, d)) }

// UnmarshalCBOR reads what MarshalCBOR wrote.
func (d *Decimal) UnmarshalCBOR(data []byte) error {
	var encoded []byte
	if err := cbor.Unmarshal(data, &encoded); err != nil {
		return err
	}
	r := decoder{data: encoded}
	*d, _ = r.decimal()
	return r.finish("numeric")
}

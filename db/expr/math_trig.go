package expr

import "math"

// radiansPerDegree is a variable so that expressions round at each step, as PostgreSQL's do.
var radiansPerDegree = math.Pi / 180

func init() {
	const unary = "(float8) float8"
	define("pi() float8", fn0(func(*call) (float64, error) { return math.Pi, nil }), total)
	define("degrees"+unary, scaled(func(f float64) float64 { return f / radiansPerDegree }))
	define("radians"+unary, scaled(func(f float64) float64 { return f * radiansPerDegree }))

	define("sin"+unary, partial(sine))
	define("cos"+unary, partial(cosine))
	define("tan"+unary, partial(tangent))
	define("cot"+unary, partial(func(f float64) float64 { return 1 / tangent(f) }))
	define("asin"+unary, partial(arcsine))
	define("acos"+unary, partial(arccosine))
	define("atan"+unary, pure1(arctangent), total)
	define("atan2(float8, float8) float8", pure2(arctangent2), total)

	define("sinh"+unary, pure1(math.Sinh), total)
	define("cosh"+unary, pure1(math.Cosh), total)
	define("tanh"+unary, pure1(math.Tanh), total)
	define("coth"+unary, pure1(func(f float64) float64 { return 1 / math.Tanh(f) }), total)
	define("asinh"+unary, pure1(math.Asinh), total)
	define("acosh"+unary, partial(math.Acosh))
	define("atanh"+unary, partial(math.Atanh))

	define("sind"+unary, partial(sineOfDegrees))
	define("cosd"+unary, partial(cosineOfDegrees))
	define("tand"+unary, partial(func(f float64) float64 { return withoutNegativeZero(sineOfDegrees(f) / cosineOfDegrees(f)) }))
	define("cotd"+unary, partial(func(f float64) float64 { return withoutNegativeZero(cosineOfDegrees(f) / sineOfDegrees(f)) }))
	define("asind"+unary, partial(func(f float64) float64 { return math.Copysign(arcsineDegrees(math.Abs(f)), f) }))
	define("acosd"+unary, partial(arccosineDegrees))
	define("atand"+unary, pure1(func(f float64) float64 { return arctangent(f) / (math.Pi / 4) * 45 }), total)
	define("atan2d(float8, float8) float8", pure2(func(y, x float64) float64 { return arctangent2(y, x) / (math.Pi / 4) * 45 }), total)
}

// partial lifts a function that gives NaN outside its domain, where SQL wants an error.
func partial(f func(float64) float64) kernel {
	return fn1(func(_ *call, x float64) (float64, error) {
		result := f(x)
		if math.IsNaN(result) && !math.IsNaN(x) {
			return 0, errInputOutOfDomain
		}
		return result, nil
	})
}

// scaled lifts a multiplication by a constant, which may leave the range of doubles.
func scaled(f func(float64) float64) kernel {
	return fn1(func(_ *call, x float64) (float64, error) {
		result := f(x)
		return result, checkFloat(result, math.IsInf(x, 0), x == 0)
	})
}

func withoutNegativeZero(f float64) float64 {
	if f == 0 {
		return 0
	}
	return f
}

// The functions of degrees are scaled to be exact at the angles whose sines are 0, 1/2 and 1.

// acuteSine takes 0 to 90 degrees.
func acuteSine(degrees float64) float64 {
	if degrees <= 30 {
		return sine(degrees*radiansPerDegree) / sine(30*radiansPerDegree) / 2
	}
	return 1 - (1-cosine((90-degrees)*radiansPerDegree))/(1-cosine(60*radiansPerDegree))/2
}

func sineOfDegrees(degrees float64) float64 {
	angle := math.Mod(math.Abs(degrees), 360)
	sign := math.Copysign(1, degrees)
	if angle > 180 {
		angle, sign = 360-angle, -sign
	}
	return sign * acuteSine(min(angle, 180-angle))
}

func cosineOfDegrees(degrees float64) float64 {
	angle := math.Mod(math.Abs(degrees), 360)
	return sineOfDegrees(90 - min(angle, 360-angle))
}

// arcsineDegrees takes 0 to 1.
func arcsineDegrees(f float64) float64 {
	if f <= 0.5 {
		return arcsine(f) / arcsine(0.5) * 30
	}
	return 90 - arccosineDegrees(f)
}

func arccosineDegrees(f float64) float64 {
	if f <= 0.5 {
		return 90 - math.Copysign(arcsineDegrees(math.Abs(f)), f)
	}
	return arccosine(f) / arccosine(0.5) * 60
}

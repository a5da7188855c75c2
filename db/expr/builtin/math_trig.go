package builtin

import (
	"math"

	"github.com/freshet-db/freshet/db/expr"
)

// radiansPerDegree is a variable so that expressions round at each step, as PostgreSQL's do.
var radiansPerDegree = math.Pi / 180

func defineTrigonometry() {
	const unary = "(float8) float8"
	expr.Define("pi() float8", expr.Lift0(func(*expr.CallSite) (float64, error) { return math.Pi, nil }), expr.NeverFails)
	expr.Define("degrees"+unary, scaled(func(f float64) float64 { return f / radiansPerDegree }))
	expr.Define("radians"+unary, scaled(func(f float64) float64 { return f * radiansPerDegree }))

	expr.Define("sin"+unary, partial(sine))
	expr.Define("cos"+unary, partial(cosine))
	expr.Define("tan"+unary, partial(tangent))
	expr.Define("cot"+unary, partial(func(f float64) float64 { return 1 / tangent(f) }))
	expr.Define("asin"+unary, partial(arcsine))
	expr.Define("acos"+unary, partial(arccosine))
	expr.Define("atan"+unary, expr.Pure1(arctangent), expr.NeverFails)
	expr.Define("atan2(float8, float8) float8", expr.Pure2(arctangent2), expr.NeverFails)

	expr.Define("sinh"+unary, expr.Pure1(math.Sinh), expr.NeverFails)
	expr.Define("cosh"+unary, expr.Pure1(math.Cosh), expr.NeverFails)
	expr.Define("tanh"+unary, expr.Pure1(math.Tanh), expr.NeverFails)
	expr.Define("coth"+unary, expr.Pure1(func(f float64) float64 { return 1 / math.Tanh(f) }), expr.NeverFails)
	expr.Define("asinh"+unary, expr.Pure1(math.Asinh), expr.NeverFails)
	expr.Define("acosh"+unary, partial(math.Acosh))
	expr.Define("atanh"+unary, partial(math.Atanh))

	expr.Define("sind"+unary, partial(sineOfDegrees))
	expr.Define("cosd"+unary, partial(cosineOfDegrees))
	expr.Define("tand"+unary, partial(func(f float64) float64 {
		return withoutNegativeZero(sineOfDegrees(f) / cosineOfDegrees(f))
	}))
	expr.Define("cotd"+unary, partial(func(f float64) float64 {
		return withoutNegativeZero(cosineOfDegrees(f) / sineOfDegrees(f))
	}))
	expr.Define("asind"+unary, partial(func(f float64) float64 { return math.Copysign(arcsineDegrees(math.Abs(f)), f) }))
	expr.Define("acosd"+unary, partial(arccosineDegrees))
	expr.Define("atand"+unary, expr.Pure1(func(f float64) float64 { return arctangent(f) / (math.Pi / 4) * 45 }), expr.NeverFails)
	expr.Define("atan2d(float8, float8) float8", expr.Pure2(func(y, x float64) float64 {
		return arctangent2(y, x) / (math.Pi / 4) * 45
	}), expr.NeverFails)
}

// partial makes a kernel from a function that gives NaN outside its domain, where SQL wants an error.
func partial(f func(float64) float64) expr.Kernel {
	return expr.Lift1(func(_ *expr.CallSite, x float64) (float64, error) {
		result := f(x)
		if math.IsNaN(result) && !math.IsNaN(x) {
			return 0, errInputOutOfDomain
		}
		return result, nil
	})
}

// scaled makes a kernel from a multiplication by a constant, and refuses a result that overflows or
// underflows.
func scaled(f func(float64) float64) expr.Kernel {
	return expr.Lift1(func(_ *expr.CallSite, x float64) (float64, error) {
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

// acuteSine returns the sine of an angle from 0 to 90 degrees.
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
		angle = 360 - angle
		sign = -sign
	}
	return sign * acuteSine(min(angle, 180-angle))
}

func cosineOfDegrees(degrees float64) float64 {
	angle := math.Mod(math.Abs(degrees), 360)
	return sineOfDegrees(90 - min(angle, 360-angle))
}

// arcsineDegrees returns the arcsine, in degrees, of a number from 0 to 1.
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

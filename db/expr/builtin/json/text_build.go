package json

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
	"github.com/freshet-db/freshet/db/types/rawjson"
	"github.com/freshet-db/freshet/db/types/textsize"
)

func defineTextBuilders() {
	expr.Define("to_json(any) json", expr.Lift1(convertToText), expr.ReadsZone)
	for _, flag := range []string{"", ", bool"} {
		expr.Define("row_to_json(record"+flag+") json", expr.LiftDatums(membersToText), expr.ReadsZone)
		expr.Define("array_to_json(anyarray"+flag+") json", expr.LiftDatums(membersToText), expr.ReadsZone)
	}
	for _, parameters := range []string{"()", "(any...)"} {
		expr.Define("json_build_array"+parameters+" json", expr.LiftDatums(buildTextArray), expr.ReadsZone, expr.SeesNulls)
		expr.Define("json_build_object"+parameters+" json", expr.LiftDatums(buildTextObject), expr.ReadsZone, expr.SeesNulls)
	}
	for _, parameters := range objectParameters {
		expr.Define("json_object"+parameters+" json", expr.LiftDatums(textObjectOfTexts))
	}
	expr.DefineResolver("json_object", resolveObjectOfPairs("json_object"))
}

// checked returns a text that was built from other values as the call's result.
func checked(text []byte) ([]byte, error) {
	if len(text) > types.MaxValueBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "total size of json value exceeds the maximum of %d bytes", types.MaxValueBytes)
	}
	return text, rawjson.CheckLimits(text)
}

func convertToText(c *expr.CallSite, d types.Datum) ([]byte, error) {
	c.ScratchForText(textsize.JSON, d)
	return checked(types.AppendJSON(c.Buffer(), c.ArgType(0), d, c.Context.Zone))
}

// membersToText takes a row or an array, and perhaps whether each member is to have a line.
func membersToText(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	separator := ","
	if len(args) > 1 && args[1].Int != 0 {
		separator = ",\n "
	}
	c.ScratchForText(textsize.JSON, args[0])
	return checked(types.AppendJSONMembers(c.Buffer(), c.ArgType(0), args[0], separator, c.Context.Zone))
}

func buildTextArray(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	return textArray(c, args, rules{})
}

func buildTextObject(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	return textObject(c, args, rules{})
}

func textArray(c *expr.CallSite, args []types.Datum, r rules) ([]byte, error) {
	c.ScratchForText(textsize.JSON, args...)
	text := append(c.Buffer(), '[')
	for i := r.first; i < len(args) && len(text) <= types.MaxValueBytes; i++ {
		if !args[i].Null || !r.absentOnNull {
			text = types.AppendJSON(separated(text), c.ArgType(i), args[i], c.Context.Zone)
		}
	}
	return checked(append(text, ']'))
}

// separated readies the text of an open array or object for another item.
func separated(text []byte) []byte {
	if len(text) == 1 {
		return text
	}
	return append(text, ", "...)
}

func appendKey(text, key []byte) []byte {
	return append(jsonb.AppendQuoted(separated(text), key), " : "...)
}

var errNullKey = sqlerr.New(sqlerr.NullValueNotAllowed, "null value not allowed for object key")

func textObject(c *expr.CallSite, args []types.Datum, r rules) ([]byte, error) {
	c.ScratchForText(textsize.JSON, args...)
	if err := checkPairs(c, len(args)-r.first); err != nil {
		return nil, err
	}
	text := append(c.Buffer(), '{')
	var seen jsonb.KeySet
	for i := r.first; i < len(args) && len(text) <= types.MaxValueBytes; i += 2 {
		switch {
		case args[i].Null:
			return nil, errNullKey
		case !c.ArgType(i).CanBeJSONKey():
			return nil, types.ErrJSONKey
		}
		key := types.AppendJSONScalar(nil, c.ArgType(i), args[i], c.Context.Zone)
		if r.uniqueKeys {
			if err := seen.Add(key); err != nil {
				return nil, err
			}
		}
		if value := args[i+1]; !value.Null || !r.absentOnNull {
			text = types.AppendJSON(appendKey(text, key), c.ArgType(i+1), value, c.Context.Zone)
		}
	}
	return checked(append(text, '}'))
}

func textObjectOfTexts(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	keys, values, err := keysAndValues(c, args)
	if err != nil {
		return nil, err
	}
	text := append(c.Buffer(), '{')
	for i := 0; i < len(keys) && len(text) <= types.MaxValueBytes; i++ {
		text = types.AppendJSON(appendKey(text, keys[i].Bytes), types.Text, values[i], nil)
	}
	return checked(append(text, '}'))
}

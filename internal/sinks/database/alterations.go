package database

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/tidwall/gjson"
)

// These are values for [Column.Alters].

// DropsTrailingSpaces is for CHAR.
func DropsTrailingSpaces(value []byte) string {
	return when(bytes.HasSuffix(value, []byte(" ")), "its trailing spaces would be dropped")
}

// DropsRepeatedNames is for JSON that is stored parsed.
func DropsRepeatedNames(text []byte) string { return jsonAlteration(gjson.ParseBytes(text), false) }

// RoundsJSON is for JSON that is stored parsed, with numbers of 64 bits.
func RoundsJSON(text []byte) string { return jsonAlteration(gjson.ParseBytes(text), true) }

// jsonAlteration leaves it to the database to refuse what is not JSON.
func jsonAlteration(value gjson.Result, rounds bool) (why string) {
	if value.Type == gjson.Number {
		return when(rounds && !fits64Bits(value.Raw), "a number in it would be rounded")
	}
	if value.Type != gjson.JSON {
		return ""
	}
	names := map[string]bool{}
	for name, member := range value.ForEach {
		if name.Type == gjson.String && names[name.Str] {
			return "it has the name " + name.Raw + " twice, and one would be dropped"
		}
		names[name.Str] = true
		if why := jsonAlteration(member, rounds); why != "" {
			return why
		}
	}
	return ""
}

// fits64Bits reports whether a number reads back the same from an integer or a double.
func fits64Bits(number string) bool {
	_, signedErr := strconv.ParseInt(number, 10, 64)
	_, unsignedErr := strconv.ParseUint(number, 10, 64)
	if signedErr == nil || unsignedErr == nil {
		return true
	}
	double, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	given, ok := new(big.Rat).SetString(number)
	stored, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'e', -1, 64))
	return ok && stored != nil && given.Cmp(stored) == 0
}

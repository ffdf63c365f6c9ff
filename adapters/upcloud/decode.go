package upcloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
)

// malformedError means that a response is not in a known form. It never quotes a value, because responses contain passwords.
type malformedError struct{ field string }

var errMalformed = malformedError{}

func (e malformedError) Error() string {
	if e.field == "" {
		return "the response is not in the expected format"
	}
	return "the field " + e.field + " is not in the expected format"
}

// parse keeps each number as it was written.
func parse(body []byte) (value any, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || decoder.More() {
		return nil, errMalformed
	}
	return value, nil
}

// decode fills a generated type from parsed JSON. With an error, the result holds every field that could be read.
func decode[Wire any](value any) (Wire, error) {
	var wire Wire
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: &wire, TagName: "json", DecodeHook: toExpectedForm})
	if err != nil {
		return wire, err
	}
	err = decoder.Decode(value)
	if failure, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return wire, malformedError{field: failure.Name()}
	}
	if err != nil {
		return wire, errMalformed
	}
	return wire, nil
}

// decodeWith decodes a value, and converts it only if all of it could be read.
func decodeWith[Wire, Result any](value any, convert func(Wire) (Result, error)) (none Result, _ error) {
	wire, err := decode[Wire](value)
	if err != nil {
		return none, err
	}
	return convert(wire)
}

// toExpectedForm converts between the forms that UpCloud uses for one value in different calls: a number or a string,
// a boolean or "yes", and a list that is bare or wrapped in an object.
func toExpectedForm(_, expected reflect.Type, value any) (any, error) {
	switch expected.Kind() {
	case reflect.Int, reflect.Int64, reflect.Float64:
		return toNumber(value, expected.Kind() != reflect.Float64)
	case reflect.Bool:
		if value == "yes" || value == "no" {
			return value == "yes", nil
		}
	case reflect.String:
		if yes, ok := value.(bool); ok {
			return string(yesNo(yes)), nil
		}
	case reflect.Slice:
		return unwrapped(value), nil
	case reflect.Struct:
		if list, ok := value.([]any); ok && expected.NumField() == 1 && expected.Field(0).Type.Kind() == reflect.Slice {
			key, _, _ := strings.Cut(expected.Field(0).Tag.Get("json"), ",")
			return map[string]any{key: list}, nil
		}
	default:
	}
	return value, nil
}

// maxNumber is the largest integer that a float64 holds exactly.
const maxNumber = 1 << 53

func toNumber(value any, whole bool) (float64, error) {
	number, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	if err != nil || math.IsNaN(number) || math.Abs(number) > maxNumber || whole && number != math.Trunc(number) {
		return 0, errMalformed
	}
	return number, nil
}

// unwrapped returns the list in an object that holds nothing else. It returns any other value as it is.
func unwrapped(value any) any {
	object, _ := value.(map[string]any)
	for _, only := range object {
		if list, ok := only.([]any); ok && len(object) == 1 {
			return list
		}
	}
	return value
}

// field returns nil unless value is an object with that key.
func field(value any, key string) any {
	object, _ := value.(map[string]any)
	return object[key]
}

// entriesOf returns the list at {outer: {inner: [...]}} or {outer: [...]}. A missing list is not the same as an empty one.
func entriesOf(answer any, outer, inner string) ([]any, error) {
	if list, ok := field(answer, outer).([]any); ok {
		return list, nil
	}
	if list, ok := field(field(answer, outer), inner).([]any); ok {
		return list, nil
	}
	return nil, errMalformed
}

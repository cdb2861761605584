package functions

import "fmt"

// sparkError returns an error under the name that Spark gives it.
func sparkError(class, format string, args ...any) error {
	return fmt.Errorf("[%s] %s", class, fmt.Sprintf(format, args...))
}

// largestValue limits what a function may make of one row.
const largestValue = 64 << 20

var errValueTooLarge = fmt.Errorf("the result would be over %d MB, which is the limit for one value", largestValue>>20)

// must is for what typing has already checked.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

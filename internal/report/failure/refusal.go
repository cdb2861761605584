package failure

import (
	"errors"
	"fmt"
)

// Refusal is an HTTP answer that is no success, with the server's own code and message.
type Refusal struct {
	Status        int
	Code, Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d %s: %s", r.Status, r.Code, r.Message) }

// RefusalIn returns the zero Refusal for an error that is no answer.
func RefusalIn(err error) Refusal {
	if answer, ok := errors.AsType[*Refusal](err); ok {
		return *answer
	}
	return Refusal{}
}
